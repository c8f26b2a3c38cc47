bin_PROGRAMS += bin/optrace
bin_optrace_SOURCES = \
	opcontrol/optrace/latency.c \
	opcontrol/optrace/latency.h \
	opcontrol/optrace/listing.c \
	opcontrol/optrace/listing.h \
	opcontrol/optrace/main.c \
	opcontrol/optrace/options.c \
	opcontrol/optrace/options.h \
	opcontrol/optrace/print.c \
	opcontrol/optrace/print.h \
	opcontrol/optrace/spool.c \
	opcontrol/optrace/spool.h \
	opcontrol/optrace/supervise.c \
	opcontrol/optrace/supervise.h \
	opcontrol/optrace/work.c \
	opcontrol/optrace/work.h
bin_optrace_LDADD = librun.a $(PROBE_LIBS)
dist_man_MANS += doc/man/optrace.1
dist_doc_DATA += doc/tracing.md
