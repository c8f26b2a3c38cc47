bin_PROGRAMS += bin/optop
bin_optop_SOURCES = \
	opcontrol/optop/display.h \
	opcontrol/optop/feed.c \
	opcontrol/optop/feed.h \
	opcontrol/optop/listing.c \
	opcontrol/optop/listing.h \
	opcontrol/optop/main.c \
	opcontrol/optop/measure.c \
	opcontrol/optop/measure.h \
	opcontrol/optop/worker.c \
	opcontrol/optop/worker.h \
	opcontrol/optop/options.c \
	opcontrol/optop/options.h \
	opcontrol/optop/plain.c
if HAVE_NCURSES
bin_optop_SOURCES += \
	opcontrol/optop/browse.c \
	opcontrol/optop/browser.c \
	opcontrol/optop/browser.h \
	opcontrol/optop/draw.c \
	opcontrol/optop/draw.h
else
bin_optop_SOURCES += opcontrol/optop/browse_absent.c
endif
bin_optop_CPPFLAGS = $(AM_CPPFLAGS) $(NCURSES_CFLAGS)
bin_optop_LDADD = librun.a libopd.a $(BPF_LIBS) $(PP_LIBS) $(NCURSES_LIBS)

dist_man_MANS += doc/man/optop.1
dist_doc_DATA += doc/live-view.md
