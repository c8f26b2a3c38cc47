libopd_a_SOURCES += \
	daemon/host.h \
	daemon/pipeline.h \
	daemon/recorder.h
