libopd_a_SOURCES += \
	daemon/collect/batch.c \
	daemon/collect/batch.h \
	daemon/collect/collector.c \
	daemon/collect/collector.h \
	daemon/collect/dropped.c \
	daemon/collect/dropped.h \
	daemon/collect/idle.c \
	daemon/collect/idle.h \
	daemon/collect/keeper.c \
	daemon/collect/keeper.h \
	daemon/collect/modules.c \
	daemon/collect/modules.h \
	daemon/collect/pipeline.c \
	daemon/collect/pipeline.h \
	daemon/collect/processes.c \
	daemon/collect/processes.h \
	daemon/collect/recorder.c \
	daemon/collect/recorder.h \
	daemon/collect/timeline.c \
	daemon/collect/timeline.h

unit_tests += tests/unit/keeper_test
