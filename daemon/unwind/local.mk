libopd_a_SOURCES += \
	daemon/unwind/arch.c \
	daemon/unwind/arch.h \
	daemon/unwind/cfi.c \
	daemon/unwind/cfi.h \
	daemon/unwind/eh_frame.c \
	daemon/unwind/eh_frame.h \
	daemon/unwind/entry.c \
	daemon/unwind/entry.h \
	daemon/unwind/golang.c \
	daemon/unwind/golang.h \
	daemon/unwind/patterns.c \
	daemon/unwind/patterns.h \
	daemon/unwind/regs.h \
	daemon/unwind/rule.c \
	daemon/unwind/rule.h \
	daemon/unwind/rules.c \
	daemon/unwind/rules.h \
	daemon/unwind/step.c \
	daemon/unwind/step.h \
	daemon/unwind/unwinder.c \
	daemon/unwind/unwinder.h
