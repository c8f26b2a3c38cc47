libopd_a_SOURCES += \
	daemon/jit/attach.c \
	daemon/jit/attach.h \
	daemon/jit/jit.c \
	daemon/jit/jit.h \
	daemon/jit/jitdump.c \
	daemon/jit/locate.c \
	daemon/jit/locate.h \
	daemon/jit/naming.c \
	daemon/jit/naming.h \
	daemon/jit/pages.c \
	daemon/jit/pages.h \
	daemon/jit/perfmap.c \
	daemon/jit/resolve.c \
	daemon/jit/resolve.h \
	daemon/jit/runtime.c \
	daemon/jit/runtime.h \
	daemon/jit/source.c \
	daemon/jit/source.h
