include daemon/collect/local.mk
include daemon/frames/local.mk
include daemon/frames/jit/local.mk
include daemon/frames/native/local.mk
include daemon/frames/runtime/local.mk
include daemon/host/local.mk
include daemon/record/local.mk
include daemon/service/local.mk
include daemon/source/bpf/local.mk
include daemon/source/import/local.mk
include daemon/source/perf/local.mk
include daemon/source/waits/local.mk
include daemon/track/local.mk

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
	tests/replay/jit_test \
	tests/replay/property_test \
	tests/replay/reading_test \
	tests/replay/tracking_test \
	tests/replay/unwind_test
EXTRA_PROGRAMS += tests/bench/replay
