bin_PROGRAMS += bin/opexport
bin_opexport_SOURCES = \
	opreport/opexport/main.c \
	opreport/opexport/send.c \
	opreport/opexport/send.h
bin_opexport_LDADD = $(READING_LIBS)
