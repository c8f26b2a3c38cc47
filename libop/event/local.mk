libop_a_SOURCES += \
	libop/event/event.h
