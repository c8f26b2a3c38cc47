libopd_a_SOURCES += \
	daemon/unwind/arch.c \
	daemon/unwind/arch.h \
	daemon/unwind/cfi.c \
	daemon/unwind/cfi.h \
	daemon/unwind/chain.c \
	daemon/unwind/eh_frame.c \
	daemon/unwind/eh_frame.h \
	daemon/unwind/entry.c \
	daemon/unwind/entry.h \
	daemon/unwind/flow.c \
	daemon/unwind/flow.h \
	daemon/unwind/frame.c \
	daemon/unwind/generated.c \
	daemon/unwind/golang.c \
	daemon/unwind/golang.h \
	daemon/unwind/insn.h \
	daemon/unwind/insn_arm64.c \
	daemon/unwind/insn_x86.c \
	daemon/unwind/kernel.c \
	daemon/unwind/kernel.h \
	daemon/unwind/patterns.c \
	daemon/unwind/patterns.h \
	daemon/unwind/regs.h \
	daemon/unwind/rule.c \
	daemon/unwind/rule.h \
	daemon/unwind/rules.c \
	daemon/unwind/rules.h \
	daemon/unwind/site.c \
	daemon/unwind/site.h \
	daemon/unwind/skid.c \
	daemon/unwind/step.c \
	daemon/unwind/step.h \
	daemon/unwind/unwinder.c \
	daemon/unwind/unwinder.h \
	daemon/unwind/walk.h
unit_tests += \
	tests/replay/flow_test \
	tests/replay/walk_test
