bin_PROGRAMS += bin/opimport
bin_opimport_SOURCES = \
	opcontrol/opimport/main.c \
	opcontrol/opimport/options.c \
	opcontrol/opimport/options.h
bin_opimport_LDADD = $(OPD_LIBS)
