libop_a_SOURCES += \
	libop/elf/debuglink.c \
	libop/elf/debuglink.h \
	libop/elf/extract.c \
	libop/elf/extract.h \
	libop/elf/file.c \
	libop/elf/file.h \
	libop/elf/frames.c \
	libop/elf/frames.h \
	libop/elf/golang.c \
	libop/elf/golang.h \
	libop/elf/inspect.c \
	libop/elf/inspect.h \
	libop/elf/kallsyms.c \
	libop/elf/kallsyms.h \
	libop/elf/keep.c \
	libop/elf/keep.h \
	libop/elf/needs.c \
	libop/elf/needs.h \
	libop/elf/plt.c \
	libop/elf/plt.h \
	libop/elf/symtab.c \
	libop/elf/symtab.h \
	libop/elf/trim.c \
	libop/elf/trim.h
