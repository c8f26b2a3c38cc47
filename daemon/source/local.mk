libopd_a_SOURCES += \
	daemon/source/attach.c \
	daemon/source/attach.h \
	daemon/source/family.c \
	daemon/source/family.h \
	daemon/source/filter.c \
	daemon/source/filter.h \
	daemon/source/follower.c \
	daemon/source/follower.h \
	daemon/source/grant.c \
	daemon/source/grant.h \
	daemon/source/lane.c \
	daemon/source/lane.h \
	daemon/source/leak.c \
	daemon/source/leak.h \
	daemon/source/ledger.c \
	daemon/source/ledger.h \
	daemon/source/order.c \
	daemon/source/order.h \
	daemon/source/plan.c \
	daemon/source/plan.h \
	daemon/source/record.c \
	daemon/source/record.h \
	daemon/source/ring.c \
	daemon/source/ring.h \
	daemon/source/sampler.c \
	daemon/source/sampler.h \
	daemon/source/stream.c \
	daemon/source/stream.h \
	daemon/source/target.c \
	daemon/source/target.h \
	daemon/source/totals.c \
	daemon/source/totals.h \
	daemon/source/tracking.c \
	daemon/source/tracking.h \
	daemon/source/unsampled.c \
	daemon/source/unsampled.h \
	daemon/source/wakeup.c \
	daemon/source/wakeup.h

dist_doc_DATA += doc/sampling.md
unit_tests += tests/unit/family_test tests/unit/sampler_test
