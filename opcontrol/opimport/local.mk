bin_PROGRAMS += bin/opimport
bin_opimport_SOURCES = \
	opcontrol/opimport/main.c \
	opcontrol/opimport/options.c \
	opcontrol/opimport/options.h
bin_opimport_LDADD = librun.a $(OPD_LIBS)
dist_man_MANS += doc/man/opimport.1
dist_doc_DATA += doc/importing.md
