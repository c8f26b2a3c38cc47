libopd_a_SOURCES += \
	daemon/track/cgroups.c \
	daemon/track/cgroups.h \
	daemon/track/confirm.c \
	daemon/track/confirm.h \
	daemon/track/contents.c \
	daemon/track/contents.h \
	daemon/track/files.c \
	daemon/track/files.h \
	daemon/track/holds.c \
	daemon/track/holds.h \
	daemon/track/image.c \
	daemon/track/image.h \
	daemon/track/kernel.c \
	daemon/track/kernel.h \
	daemon/track/linkage.c \
	daemon/track/linkage.h \
	daemon/track/maps.c \
	daemon/track/maps.h \
	daemon/track/offers.c \
	daemon/track/offers.h \
	daemon/track/tasks.c \
	daemon/track/tasks.h \
	daemon/track/tracker.c \
	daemon/track/tracker.h
