libop_a_SOURCES += \
	libop/confine/confine.c \
	libop/confine/confine.h \
	libop/confine/confinement.h \
	libop/confine/landlock.c \
	libop/confine/landlock.h \
	libop/confine/seccomp.c \
	libop/confine/seccomp.h

unit_tests += tests/unit/confine_test
unit_tests += tests/unit/opener_test
