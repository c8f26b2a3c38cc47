libpp_a_SOURCES += \
	libpp/annotate/annotate.h
