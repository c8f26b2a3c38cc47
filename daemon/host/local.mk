libopd_a_SOURCES += \
	daemon/host/cgroups.c \
	daemon/host/door.c \
	daemon/host/door.h \
	daemon/host/host.h \
	daemon/host/images.c \
	daemon/host/kernel.c \
	daemon/host/linux.c \
	daemon/host/linux.h \
	daemon/host/mappings.c \
	daemon/host/opener.c \
	daemon/host/opener.h \
	daemon/host/processes.c \
	daemon/host/programs.c \
	daemon/host/queue.c \
	daemon/host/queue.h \
	daemon/host/request.c \
	daemon/host/request.h \
	daemon/host/status.c
