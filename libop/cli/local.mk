libop_a_SOURCES += \
	libop/cli/cli.c \
	libop/cli/cli.h \
	libop/cli/output.c \
	libop/cli/output.h \
	libop/cli/progress.c \
	libop/cli/progress.h \
	libop/cli/terminal.c \
	libop/cli/terminal.h
