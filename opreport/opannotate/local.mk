bin_PROGRAMS += bin/opannotate
bin_opannotate_SOURCES = \
	opreport/opannotate/main.c \
	opreport/opannotate/request.c \
	opreport/opannotate/request.h
bin_opannotate_LDADD = $(READING_LIBS)
dist_man_MANS += doc/man/opannotate.1
