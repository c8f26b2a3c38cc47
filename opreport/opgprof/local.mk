bin_PROGRAMS += bin/opgprof
bin_opgprof_SOURCES = opreport/opgprof/main.c
bin_opgprof_LDADD = $(READING_LIBS)
dist_man_MANS += doc/man/opgprof.1
