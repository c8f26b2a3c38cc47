libop_a_SOURCES += \
	libop/store/account.c \
	libop/store/account.h \
	libop/store/ages.c \
	libop/store/ages.h \
	libop/store/buckets.c \
	libop/store/buckets.h \
	libop/store/builder.c \
	libop/store/builder.h \
	libop/store/command.h \
	libop/store/container.c \
	libop/store/container.h \
	libop/store/current.c \
	libop/store/current.h \
	libop/store/earlier.c \
	libop/store/earlier.h \
	libop/store/extra.c \
	libop/store/extra.h \
	libop/store/folder.c \
	libop/store/folder.h \
	libop/store/graph.c \
	libop/store/graph.h \
	libop/store/history.c \
	libop/store/history.h \
	libop/store/image.c \
	libop/store/image.h \
	libop/store/intake.c \
	libop/store/intake.h \
	libop/store/journal.c \
	libop/store/journal.h \
	libop/store/kept.c \
	libop/store/kept.h \
	libop/store/layout.c \
	libop/store/layout.h \
	libop/store/load.c \
	libop/store/load.h \
	libop/store/merge.c \
	libop/store/merge.h \
	libop/store/pack.c \
	libop/store/pack.h \
	libop/store/part.c \
	libop/store/part.h \
	libop/store/process.c \
	libop/store/process.h \
	libop/store/reader.c \
	libop/store/reader.h \
	libop/store/recordings.c \
	libop/store/recordings.h \
	libop/store/remap.c \
	libop/store/remap.h \
	libop/store/rows.c \
	libop/store/rows.h \
	libop/store/scan.c \
	libop/store/scan.h \
	libop/store/seconds.c \
	libop/store/seconds.h \
	libop/store/selection.h \
	libop/store/span.h \
	libop/store/spool.c \
	libop/store/spool.h \
	libop/store/summary.c \
	libop/store/summary.h \
	libop/store/tables.c \
	libop/store/tables.h \
	libop/store/trie.c \
	libop/store/trie.h \
	libop/store/writer.c \
	libop/store/writer.h

libtest_a_SOURCES += tests/unit/sessions.c tests/unit/sessions.h
unit_tests += \
	tests/unit/store_age_test \
	tests/unit/store_crash_test \
	tests/unit/store_folder_test \
	tests/unit/store_format_test \
	tests/unit/store_history_test \
	tests/unit/store_newer_test \
	tests/unit/store_runs_test
tests_unit_store_crash_test_SOURCES = \
	tests/unit/faulty_disk.c \
	tests/unit/faulty_disk.h \
	tests/unit/store_crash_test.c
tests_unit_store_crash_test_LDFLAGS = $(AM_LDFLAGS) \
	-Wl,--wrap=write,--wrap=fsync,--wrap=fdatasync,--wrap=sync_file_range \
	-Wl,--wrap=renameat,--wrap=mkdirat,--wrap=unlinkat,--wrap=openat64

unit_tests += tests/unit/buckets_test

EXTRA_PROGRAMS += tests/bench/month
tests_bench_month_SOURCES = tests/bench/month.c tests/bench/month_model.h
tests_bench_month_LDADD = $(OP_LIBS)
tests_bench_month_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=fsync,--wrap=sync_file_range
CLEANFILES += tests/bench/month

EXTRA_PROGRAMS += tests/bench/growth
tests_bench_growth_SOURCES = tests/bench/growth.c
tests_bench_growth_LDADD = $(OP_LIBS)
CLEANFILES += tests/bench/growth

dist_doc_DATA += doc/file-format.md doc/history.md doc/runs.md
