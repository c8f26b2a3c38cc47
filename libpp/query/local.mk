libpp_a_SOURCES += \
	libpp/query/change.c \
	libpp/query/change.h \
	libpp/query/columns.c \
	libpp/query/filter.c \
	libpp/query/gate.c \
	libpp/query/gate.h \
	libpp/query/frames.c \
	libpp/query/frames.h \
	libpp/query/groups.c \
	libpp/query/idle.c \
	libpp/query/internal.h \
	libpp/query/load.c \
	libpp/query/loader.c \
	libpp/query/loader.h \
	libpp/query/match.c \
	libpp/query/match.h \
	libpp/query/moment.c \
	libpp/query/moment.h \
	libpp/query/order.c \
	libpp/query/pairing.c \
	libpp/query/pairing.h \
	libpp/query/pattern.c \
	libpp/query/pattern.h \
	libpp/query/profile.h \
	libpp/query/rows.c \
	libpp/query/sides.c \
	libpp/query/sides.h \
	libpp/query/spec.c \
	libpp/query/spec.h \
	libpp/query/stack.c \
	libpp/query/stack.h \
	libpp/query/states.c \
	libpp/query/states.h \
	libpp/query/stats.c \
	libpp/query/stats.h \
	libpp/query/summary.c \
	libpp/query/summary.h \
	libpp/query/table.c \
	libpp/query/table.h \
	libpp/query/timeline.c \
	libpp/query/timeline.h \
	libpp/query/waiter.c \
	libpp/query/waits.c \
	libpp/query/waits.h

unit_tests += tests/unit/query_test
