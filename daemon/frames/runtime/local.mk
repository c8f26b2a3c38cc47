libopd_a_SOURCES += \
	daemon/frames/runtime/exports.c \
	daemon/frames/runtime/exports.h \
	daemon/frames/runtime/languages.c \
	daemon/frames/runtime/runtime.c \
	daemon/frames/runtime/runtime.h
