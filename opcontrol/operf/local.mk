bin_PROGRAMS += bin/operf
bin_operf_SOURCES = \
	opcontrol/operf/advice.c \
	opcontrol/operf/advice.h \
	opcontrol/operf/main.c \
	opcontrol/operf/options.c \
	opcontrol/operf/options.h \
	opcontrol/operf/preview.c \
	opcontrol/operf/preview.h \
	opcontrol/operf/summary.c \
	opcontrol/operf/summary.h
bin_operf_LDADD = librun.a $(OPD_LIBS)
dist_man_MANS += doc/man/operf.1
dist_doc_DATA += doc/without-root.md
