bin_PROGRAMS += bin/opexport
bin_opexport_SOURCES = opreport/opexport/main.c
bin_opexport_LDADD = $(READING_LIBS)
