libop_a_SOURCES += \
	libop/elf/inspect.h \
	libop/elf/keep.h
