libpp_a_SOURCES += \
	libpp/symbol/advice.c \
	libpp/symbol/advice.h \
	libpp/symbol/archived.c \
	libpp/symbol/binary.c \
	libpp/symbol/binary.h \
	libpp/symbol/cache.c \
	libpp/symbol/cache.h \
	libpp/symbol/debug.c \
	libpp/symbol/debug.h \
	libpp/symbol/debuginfod.c \
	libpp/symbol/debuginfod.h \
	libpp/symbol/demangle.c \
	libpp/symbol/demangle.h \
	libpp/symbol/file.c \
	libpp/symbol/file.h \
	libpp/symbol/finder.c \
	libpp/symbol/finder.h \
	libpp/symbol/foreign.c \
	libpp/symbol/foreign.h \
	libpp/symbol/image_names.c \
	libpp/symbol/image_names.h \
	libpp/symbol/kin.c \
	libpp/symbol/kin.h \
	libpp/symbol/languages.c \
	libpp/symbol/languages.h \
	libpp/symbol/line_table.c \
	libpp/symbol/line_table.h \
	libpp/symbol/listing.c \
	libpp/symbol/lookup.c \
	libpp/symbol/lookup.h \
	libpp/symbol/module.c \
	libpp/symbol/module.h \
	libpp/symbol/named.c \
	libpp/symbol/named.h \
	libpp/symbol/names.c \
	libpp/symbol/names.h \
	libpp/symbol/namesakes.c \
	libpp/symbol/namesakes.h \
	libpp/symbol/private.h \
	libpp/symbol/source.c \
	libpp/symbol/source.h \
	libpp/symbol/split.c \
	libpp/symbol/tables.c \
	libpp/symbol/tables.h

unit_tests += tests/unit/symbol_test tests/unit/trim_test
dist_doc_DATA += doc/symbols.md
