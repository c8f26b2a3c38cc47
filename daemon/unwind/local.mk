libopd_a_SOURCES += \
	daemon/unwind/arch.c \
	daemon/unwind/arch.h \
	daemon/unwind/regs.h
