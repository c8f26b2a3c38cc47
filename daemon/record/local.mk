libopd_a_SOURCES += \
	daemon/record/capture.h \
	daemon/record/order.c \
	daemon/record/order.h \
	daemon/record/record.c \
	daemon/record/record.h \
	daemon/record/stream.c \
	daemon/record/stream.h
