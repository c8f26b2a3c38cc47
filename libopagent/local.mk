libopd_a_SOURCES += \
	libopagent/java_names.c
