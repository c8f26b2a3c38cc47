bin_PROGRAMS += bin/opreport
bin_opreport_SOURCES = \
	opreport/opreport/main.c \
	opreport/opreport/request.c \
	opreport/opreport/request.h \
	opreport/opreport/verdict.c \
	opreport/opreport/verdict.h
bin_opreport_LDADD = $(READING_LIBS)
