noinst_LIBRARIES += libreading.a
libreading_a_SOURCES = opreport/common/reading.c opreport/common/reading.h
READING_LIBS = libreading.a $(PP_LIBS)
