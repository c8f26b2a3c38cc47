libpp_a_SOURCES += \
	libpp/symbol/advice.c \
	libpp/symbol/advice.h \
	libpp/symbol/binary.c \
	libpp/symbol/binary.h \
	libpp/symbol/debuginfod.c \
	libpp/symbol/debuginfod.h \
	libpp/symbol/demangle.c \
	libpp/symbol/demangle.h \
	libpp/symbol/finder.c \
	libpp/symbol/finder.h \
	libpp/symbol/foreign.c \
	libpp/symbol/foreign.h \
	libpp/symbol/image_names.c \
	libpp/symbol/image_names.h \
	libpp/symbol/listing.c \
	libpp/symbol/lookup.c \
	libpp/symbol/lookup.h \
	libpp/symbol/names.c \
	libpp/symbol/names.h \
	libpp/symbol/private.h \
	libpp/symbol/tables.c \
	libpp/symbol/tables.h
