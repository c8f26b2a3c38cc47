libop_a_SOURCES += \
	libop/event/catalog.c \
	libop/event/catalog.h \
	libop/event/child.c \
	libop/event/child.h \
	libop/event/code.h \
	libop/event/cpu.c \
	libop/event/cpu.h \
	libop/event/event.h \
	libop/event/list.c \
	libop/event/model.h \
	libop/event/names.c \
	libop/event/names.h \
	libop/event/open.c \
	libop/event/open.h \
	libop/event/pmu.c \
	libop/event/pmu.h \
	libop/event/ratio.c \
	libop/event/ratio.h \
	libop/event/resolve.c \
	libop/event/resolve.h \
	libop/event/spec.c \
	libop/event/spec.h \
	libop/event/spelling.c \
	libop/event/spelling.h \
	libop/event/suggest.c \
	libop/event/suggest.h \
	libop/event/trial.c \
	libop/event/trial.h \
	libop/event/waits.c \
	libop/event/waits.h \
	libop/event/witness.c \
	libop/event/witness.h
if HAVE_PFM
libop_a_SOURCES += libop/event/model.c
else
libop_a_SOURCES += libop/event/model_absent.c
endif

EXTRA_DIST += events/aliases.def events/cpu-types.def events/generic.def events/spellings.def
dist_doc_DATA += doc/events.md
unit_tests += tests/unit/event_test
