noinst_LIBRARIES += libreading.a
libreading_a_SOURCES = \
	opreport/common/confine.c \
	opreport/common/confine.h \
	opreport/common/reading.c \
	opreport/common/reading.h \
	opreport/common/scratch.c \
	opreport/common/scratch.h \
	opreport/common/server.c \
	opreport/common/server.h \
	opreport/common/unpack.c \
	opreport/common/unpack.h
READING_LIBS = libreading.a $(PP_LIBS)
