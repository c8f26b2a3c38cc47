libop_a_SOURCES += \
	libop/store/account.c \
	libop/store/account.h \
	libop/store/image.c \
	libop/store/image.h \
	libop/store/pack.c \
	libop/store/pack.h \
	libop/store/reader.h \
	libop/store/writer.h
