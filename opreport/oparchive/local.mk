bin_PROGRAMS += bin/oparchive
bin_oparchive_SOURCES = opreport/oparchive/main.c
bin_oparchive_LDADD = $(READING_LIBS)
dist_man_MANS += doc/man/oparchive.1
