libop_a_SOURCES += \
	libop/base/alloc.c \
	libop/base/alloc.h \
	libop/base/bisect.h \
	libop/base/buf.c \
	libop/base/buf.h \
	libop/base/cleanup.h \
	libop/base/clock.h \
	libop/base/cursor.h \
	libop/base/error.c \
	libop/base/error.h \
	libop/base/file.c \
	libop/base/file.h \
	libop/base/hash.c \
	libop/base/hash.h \
	libop/base/intern.c \
	libop/base/intern.h \
	libop/base/json.c \
	libop/base/json.h \
	libop/base/musl.h \
	libop/base/owners.c \
	libop/base/owners.h \
	libop/base/parallel.c \
	libop/base/parallel.h \
	libop/base/proc.c \
	libop/base/proc.h \
	libop/base/procmap.h \
	libop/base/progress.h \
	libop/base/sort.c \
	libop/base/sort.h \
	libop/base/table.c \
	libop/base/table.h \
	libop/base/text.c \
	libop/base/text.h \
	libop/base/tree.c \
	libop/base/tree.h \
	libop/base/user.c \
	libop/base/user.h \
	libop/base/vec.c \
	libop/base/vec.h

libtest_a_SOURCES += tests/unit/test.c tests/unit/test.h
unit_tests += tests/unit/base_test tests/unit/json_test tests/unit/tree_test
