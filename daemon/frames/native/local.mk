libopd_a_SOURCES += \
	daemon/frames/native/arch.c \
	daemon/frames/native/arch.h \
	daemon/frames/native/cfi.c \
	daemon/frames/native/cfi.h \
	daemon/frames/native/chain.c \
	daemon/frames/native/eh_frame.c \
	daemon/frames/native/eh_frame.h \
	daemon/frames/native/entry.c \
	daemon/frames/native/entry.h \
	daemon/frames/native/flow.c \
	daemon/frames/native/flow.h \
	daemon/frames/native/frame.c \
	daemon/frames/native/generated.c \
	daemon/frames/native/golang.c \
	daemon/frames/native/golang.h \
	daemon/frames/native/goroutine.c \
	daemon/frames/native/insn.h \
	daemon/frames/native/insn_arm64.c \
	daemon/frames/native/insn_x86.c \
	daemon/frames/native/kernel.c \
	daemon/frames/native/kernel.h \
	daemon/frames/native/patterns.c \
	daemon/frames/native/patterns.h \
	daemon/frames/native/plain.c \
	daemon/frames/native/query.h \
	daemon/frames/native/red_zone.c \
	daemon/frames/native/regs.h \
	daemon/frames/native/request.h \
	daemon/frames/native/rule.c \
	daemon/frames/native/rule.h \
	daemon/frames/native/rules.c \
	daemon/frames/native/rules.h \
	daemon/frames/native/site.c \
	daemon/frames/native/site.h \
	daemon/frames/native/skid.c \
	daemon/frames/native/step.c \
	daemon/frames/native/step.h \
	daemon/frames/native/unwinder.c \
	daemon/frames/native/unwinder.h \
	daemon/frames/native/walk.h
unit_tests += \
	tests/replay/flow_test \
	tests/replay/walk_test
