libpp_a_SOURCES += \
	libpp/annotate/annotate.c \
	libpp/annotate/annotate.h \
	libpp/annotate/annotation.h \
	libpp/annotate/annotator.c \
	libpp/annotate/annotator.h \
	libpp/annotate/archive.c \
	libpp/annotate/archive.h \
	libpp/annotate/builds.c \
	libpp/annotate/builds.h \
	libpp/annotate/code.c \
	libpp/annotate/code.h \
	libpp/annotate/disassembler.c \
	libpp/annotate/disassembler.h \
	libpp/annotate/earlier.c \
	libpp/annotate/earlier.h \
	libpp/annotate/files.c \
	libpp/annotate/files.h \
	libpp/annotate/gmon.c \
	libpp/annotate/gmon.h \
	libpp/annotate/gprof_symbols.c \
	libpp/annotate/gprof_symbols.h \
	libpp/annotate/install.c \
	libpp/annotate/install.h \
	libpp/annotate/kept.c \
	libpp/annotate/kept.h \
	libpp/annotate/instructions.c \
	libpp/annotate/instructions.h \
	libpp/annotate/lines.c \
	libpp/annotate/lines.h \
	libpp/annotate/printer.c \
	libpp/annotate/printer.h \
	libpp/annotate/scripts.c \
	libpp/annotate/scripts.h \
	libpp/annotate/sources.c \
	libpp/annotate/sources.h \
	libpp/annotate/tar.h \
	libpp/annotate/targets.c \
	libpp/annotate/targets.h \
	libpp/annotate/text_assembly.c \
	libpp/annotate/text_assembly.h \
	libpp/annotate/text_source.c \
	libpp/annotate/text_source.h \
	libpp/annotate/tree.c \
	libpp/annotate/tree.h \
	libpp/annotate/versions.c \
	libpp/annotate/versions.h \
	libpp/annotate/view.h
if HAVE_LIBARCHIVE
libpp_a_SOURCES += libpp/annotate/tar.c
else
libpp_a_SOURCES += libpp/annotate/tar_absent.c
endif

unit_tests += tests/unit/annotate_test
dist_doc_DATA += doc/annotating.md
