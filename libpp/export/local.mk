libpp_a_SOURCES += \
	libpp/export/callgrind.c \
	libpp/export/export.c \
	libpp/export/export.h \
	libpp/export/folded.c \
	libpp/export/llvm.c \
	libpp/export/pprof.c \
	libpp/export/pprof.h

dist_man_MANS += doc/man/opexport.1
dist_doc_DATA += doc/exporting.md
