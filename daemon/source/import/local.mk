libopd_a_SOURCES += \
	daemon/source/import/foreign.c \
	daemon/source/import/foreign.h \
	daemon/source/import/import.c \
	daemon/source/import/import.h \
	daemon/source/import/input.c \
	daemon/source/import/input.h \
	daemon/source/import/oprofile.c \
	daemon/source/import/oprofile.h \
	daemon/source/import/oprofile_abi.c \
	daemon/source/import/oprofile_abi.h \
	daemon/source/import/oprofile_images.c \
	daemon/source/import/oprofile_images.h \
	daemon/source/import/oprofile_log.c \
	daemon/source/import/oprofile_log.h \
	daemon/source/import/oprofile_path.c \
	daemon/source/import/oprofile_path.h \
	daemon/source/import/oprofile_tree.c \
	daemon/source/import/oprofile_tree.h \
	daemon/source/import/options.h \
	daemon/source/import/perf.c \
	daemon/source/import/perf.h \
	daemon/source/import/perf_clock.c \
	daemon/source/import/perf_clock.h \
	daemon/source/import/perf_deferred.c \
	daemon/source/import/perf_deferred.h \
	daemon/source/import/perf_events.c \
	daemon/source/import/perf_events.h \
	daemon/source/import/perf_format.h \
	daemon/source/import/perf_group.c \
	daemon/source/import/perf_group.h \
	daemon/source/import/perf_header.c \
	daemon/source/import/perf_header.h \
	daemon/source/import/perf_host.c \
	daemon/source/import/perf_host.h \
	daemon/source/import/perf_leak.c \
	daemon/source/import/perf_leak.h \
	daemon/source/import/perf_merge.c \
	daemon/source/import/perf_merge.h \
	daemon/source/import/perf_reader.c \
	daemon/source/import/perf_reader.h \
	daemon/source/import/perf_survey.c \
	daemon/source/import/perf_survey.h \
	daemon/source/import/search.c \
	daemon/source/import/search.h
# For the Java signatures in OProfile's sessions.
libopd_a_SOURCES += libopagent/java_names.c
