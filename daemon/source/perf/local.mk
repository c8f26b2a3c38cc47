libopd_a_SOURCES += \
	daemon/source/perf/attach.c \
	daemon/source/perf/attach.h \
	daemon/source/perf/decode.c \
	daemon/source/perf/decode.h \
	daemon/source/perf/drain.c \
	daemon/source/perf/drain.h \
	daemon/source/perf/family.c \
	daemon/source/perf/family.h \
	daemon/source/perf/filter.c \
	daemon/source/perf/filter.h \
	daemon/source/perf/follower.c \
	daemon/source/perf/follower.h \
	daemon/source/perf/grant.c \
	daemon/source/perf/grant.h \
	daemon/source/perf/leak.c \
	daemon/source/perf/leak.h \
	daemon/source/perf/losses.c \
	daemon/source/perf/losses.h \
	daemon/source/perf/options.h \
	daemon/source/perf/percpu.c \
	daemon/source/perf/percpu.h \
	daemon/source/perf/plan.c \
	daemon/source/perf/plan.h \
	daemon/source/perf/readers.c \
	daemon/source/perf/readers.h \
	daemon/source/perf/ring.c \
	daemon/source/perf/ring.h \
	daemon/source/perf/sampler.c \
	daemon/source/perf/sampler.h \
	daemon/source/perf/skips.c \
	daemon/source/perf/skips.h \
	daemon/source/perf/streams.c \
	daemon/source/perf/streams.h \
	daemon/source/perf/target.c \
	daemon/source/perf/target.h \
	daemon/source/perf/totals.c \
	daemon/source/perf/totals.h \
	daemon/source/perf/tracking.c \
	daemon/source/perf/tracking.h \
	daemon/source/perf/unsampled.c \
	daemon/source/perf/unsampled.h \
	daemon/source/perf/waits.h \
	daemon/source/perf/wakeup.c \
	daemon/source/perf/wakeup.h

dist_doc_DATA += doc/sampling.md
unit_tests += tests/unit/family_test tests/unit/sampler_test
