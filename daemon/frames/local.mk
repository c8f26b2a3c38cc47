libopd_a_SOURCES += \
	daemon/frames/moved.c \
	daemon/frames/moved.h \
	daemon/frames/placer.c \
	daemon/frames/placer.h
