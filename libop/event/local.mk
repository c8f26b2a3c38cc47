libop_a_SOURCES += \
	libop/event/child.c \
	libop/event/child.h \
	libop/event/cpu.c \
	libop/event/cpu.h \
	libop/event/event.h \
	libop/event/open.c \
	libop/event/open.h
