libopd_a_SOURCES += \
	daemon/frames/jit/file.c \
	daemon/frames/jit/file.h \
	daemon/frames/jit/jit.c \
	daemon/frames/jit/jit.h \
	daemon/frames/jit/jitdump.c \
	daemon/frames/jit/locate.c \
	daemon/frames/jit/locate.h \
	daemon/frames/jit/naming.c \
	daemon/frames/jit/naming.h \
	daemon/frames/jit/pages.c \
	daemon/frames/jit/pages.h \
	daemon/frames/jit/perfmap.c \
	daemon/frames/jit/process.c \
	daemon/frames/jit/process.h \
	daemon/frames/jit/resolve.c \
	daemon/frames/jit/resolve.h
