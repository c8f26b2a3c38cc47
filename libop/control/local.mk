libop_a_SOURCES += \
	libop/control/choice.c \
	libop/control/choice.h \
	libop/control/client.c \
	libop/control/client.h \
	libop/control/daemonrc.c \
	libop/control/daemonrc.h \
	libop/control/message.c \
	libop/control/message.h \
	libop/control/options.c \
	libop/control/options.h \
	libop/control/service.c \
	libop/control/service.h \
	libop/control/session.c \
	libop/control/session.h \
	libop/control/setting_table.c \
	libop/control/settings.c \
	libop/control/settings.h

unit_tests += tests/unit/control_test
