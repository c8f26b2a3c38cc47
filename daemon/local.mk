libopd_a_SOURCES += \
	daemon/host.h \
	daemon/pipeline.c \
	daemon/pipeline.h \
	daemon/recorder.c \
	daemon/recorder.h \
	daemon/settings.c \
	daemon/settings.h \
	daemon/collect/arrears.c \
	daemon/collect/arrears.h \
	daemon/collect/batch.c \
	daemon/collect/batch.h \
	daemon/collect/collector.c \
	daemon/collect/collector.h \
	daemon/collect/keeper.c \
	daemon/collect/keeper.h \
	daemon/collect/timeline.c \
	daemon/collect/timeline.h \
	daemon/collect/queue.c \
	daemon/collect/queue.h \
	daemon/host/agent.c \
	daemon/host/agent.h \
	daemon/host/attach.c \
	daemon/host/attach.h \
	daemon/host/door.c \
	daemon/host/door.h \
	daemon/host/hotspot.c \
	daemon/host/hotspot.h \
	daemon/host/jvm.c \
	daemon/host/jvm.h \
	daemon/host/opener.c \
	daemon/host/opener.h \
	daemon/host/request.c \
	daemon/host/request.h \
	daemon/host/cgroups.c \
	daemon/host/images.c \
	daemon/host/kernel.c \
	daemon/host/linux.c \
	daemon/host/linux.h \
	daemon/host/mappings.c \
	daemon/host/processes.c \
	daemon/place/moved.c \
	daemon/place/moved.h \
	daemon/place/placer.c \
	daemon/place/placer.h \
	daemon/track/cgroups.c \
	daemon/track/cgroups.h \
	daemon/track/contents.c \
	daemon/track/contents.h \
	daemon/track/files.c \
	daemon/track/files.h \
	daemon/track/holds.c \
	daemon/track/holds.h \
	daemon/track/image.c \
	daemon/track/image.h \
	daemon/track/kernel.c \
	daemon/track/kernel.h \
	daemon/track/maps.c \
	daemon/track/maps.h \
	daemon/track/tasks.c \
	daemon/track/tasks.h \
	daemon/track/tracker.c \
	daemon/track/tracker.h

libtest_a_SOURCES += \
	tests/replay/capture.c \
	tests/replay/capture.h \
	tests/replay/machine.c \
	tests/replay/machine.h \
	tests/replay/records.c \
	tests/replay/records.h \
	tests/replay/scenario.c \
	tests/replay/scenario.h
unit_tests += \
	tests/replay/counting_test \
	tests/replay/property_test \
	tests/replay/reading_test \
	tests/replay/tracking_test \
	tests/replay/unwind_test
EXTRA_PROGRAMS += tests/bench/replay
