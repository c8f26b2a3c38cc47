libpp_a_SOURCES += \
	libpp/annotate/annotate.c \
	libpp/annotate/annotate.h \
	libpp/annotate/archive.c \
	libpp/annotate/archive.h \
	libpp/annotate/code.c \
	libpp/annotate/code.h \
	libpp/annotate/disassembler.c \
	libpp/annotate/disassembler.h \
	libpp/annotate/files.c \
	libpp/annotate/files.h \
	libpp/annotate/gmon.c \
	libpp/annotate/gmon.h \
	libpp/annotate/gprof_symbols.c \
	libpp/annotate/gprof_symbols.h \
	libpp/annotate/instructions.c \
	libpp/annotate/lines.c \
	libpp/annotate/printer.c \
	libpp/annotate/printer.h \
	libpp/annotate/private.h \
	libpp/annotate/sources.c \
	libpp/annotate/sources.h \
	libpp/annotate/targets.c \
	libpp/annotate/targets.h \
	libpp/annotate/text.h \
	libpp/annotate/text_assembly.c \
	libpp/annotate/text_source.c \
	libpp/annotate/tree.c \
	libpp/annotate/tree.h \
	libpp/annotate/versions.c

unit_tests += tests/unit/annotate_test
dist_doc_DATA += doc/annotating.md
