libpp_a_SOURCES += \
	libpp/export/callgrind.c \
	libpp/export/export.c \
	libpp/export/export.h \
	libpp/export/folded.c \
	libpp/export/llvm.c \
	libpp/export/pprof.c \
	libpp/export/pprof.h \
	libpp/export/weights.c

dist_man_MANS += doc/man/opexport.1
dist_doc_DATA += doc/exporting.md
