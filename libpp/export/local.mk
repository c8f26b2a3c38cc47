libpp_a_SOURCES += \
	libpp/export/export.c \
	libpp/export/export.h \
	libpp/export/folded.c
