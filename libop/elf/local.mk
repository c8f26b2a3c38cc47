libop_a_SOURCES += \
	libop/elf/file.c \
	libop/elf/file.h \
	libop/elf/inspect.c \
	libop/elf/inspect.h \
	libop/elf/keep.h
