bin_PROGRAMS += bin/opgprof
bin_opgprof_SOURCES = opreport/opgprof/main.c
bin_opgprof_LDADD = $(READING_LIBS)
