bin_PROGRAMS += bin/ophelp
bin_ophelp_SOURCES = \
	opcontrol/ophelp/listing.c \
	opcontrol/ophelp/listing.h \
	opcontrol/ophelp/main.c
bin_ophelp_LDADD = $(OP_LIBS)
dist_man_MANS += doc/man/ophelp.1
