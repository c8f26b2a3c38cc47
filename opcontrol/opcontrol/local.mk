bin_PROGRAMS += bin/opcontrol
bin_opcontrol_LDADD = $(OPD_LIBS)
bin_opcontrol_SOURCES = \
	opcontrol/opcontrol/abilities.c \
	opcontrol/opcontrol/abilities.h \
	opcontrol/opcontrol/arguments.c \
	opcontrol/opcontrol/arguments.h \
	opcontrol/opcontrol/check.c \
	opcontrol/opcontrol/check.h \
	opcontrol/opcontrol/launch.c \
	opcontrol/opcontrol/launch.h \
	opcontrol/opcontrol/main.c \
	opcontrol/opcontrol/service.c \
	opcontrol/opcontrol/service.h \
	opcontrol/opcontrol/state.c \
	opcontrol/opcontrol/state.h \
	opcontrol/opcontrol/status.c \
	opcontrol/opcontrol/status.h \
	opcontrol/opcontrol/trials.c \
	opcontrol/opcontrol/trials.h

dist_man_MANS += doc/man/opcontrol.1
dist_doc_DATA += doc/collecting.md
