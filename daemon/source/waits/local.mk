libopd_a_SOURCES += \
	daemon/source/waits/feed.c \
	daemon/source/waits/feed.h \
	daemon/source/waits/hooked.c \
	daemon/source/waits/hooked.h \
	daemon/source/waits/ledger.c \
	daemon/source/waits/ledger.h \
	daemon/source/waits/outside.c \
	daemon/source/waits/outside.h \
	daemon/source/waits/polled.c \
	daemon/source/waits/polled.h \
	daemon/source/waits/state.c \
	daemon/source/waits/state.h

dist_doc_DATA += doc/waiting.md
