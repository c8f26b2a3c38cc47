libopd_a_SOURCES += \
	daemon/record/capture.h \
	daemon/record/options.h \
	daemon/record/order.c \
	daemon/record/order.h \
	daemon/record/registers.h \
	daemon/record/record.c \
	daemon/record/record.h
