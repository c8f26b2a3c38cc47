bin_PROGRAMS += bin/ocount
bin_ocount_SOURCES = \
	opcontrol/ocount/counters.c \
	opcontrol/ocount/counters.h \
	opcontrol/ocount/main.c \
	opcontrol/ocount/options.c \
	opcontrol/ocount/options.h \
	opcontrol/ocount/plan.h \
	opcontrol/ocount/print.c \
	opcontrol/ocount/print.h \
	opcontrol/ocount/tasks.c \
	opcontrol/ocount/tasks.h
bin_ocount_LDADD = $(OP_LIBS)
dist_man_MANS += doc/man/ocount.1
