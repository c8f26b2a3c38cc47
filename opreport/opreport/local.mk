bin_PROGRAMS += bin/opreport
bin_opreport_SOURCES = \
	opreport/opreport/main.c \
	opreport/opreport/request.c \
	opreport/opreport/request.h
bin_opreport_LDADD = $(READING_LIBS)

# Beside the commands, so that tests find it on their PATH; it is not installed.
noinst_PROGRAMS += bin/mksession
bin_mksession_SOURCES = tests/tools/mksession.c
bin_mksession_LDADD = $(PP_LIBS)
