noinst_LIBRARIES += librun.a
librun_a_SOURCES = \
	opcontrol/common/recording.c \
	opcontrol/common/recording.h \
	opcontrol/common/request.c \
	opcontrol/common/request.h \
	opcontrol/common/run.c \
	opcontrol/common/run.h \
	opcontrol/common/session.c \
	opcontrol/common/session.h \
	opcontrol/common/watch.c \
	opcontrol/common/watch.h
