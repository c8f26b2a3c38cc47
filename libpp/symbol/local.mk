libpp_a_SOURCES += \
	libpp/symbol/binary.h \
	libpp/symbol/demangle.h \
	libpp/symbol/names.h
