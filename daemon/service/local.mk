libopd_a_SOURCES += \
	daemon/service/daemon.c \
	daemon/service/daemon.h \
	daemon/service/detach.c \
	daemon/service/detach.h \
	daemon/service/jobs.c \
	daemon/service/jobs.h \
	daemon/service/log.c \
	daemon/service/log.h \
	daemon/service/server.c \
	daemon/service/server.h \
	daemon/service/service.c \
	daemon/service/service.h \
	daemon/service/settings.c \
	daemon/service/settings.h \
	daemon/service/supervisor.c \
	daemon/service/supervisor.h \
	daemon/service/surroundings.c \
	daemon/service/surroundings.h \
	daemon/service/worker.c \
	daemon/service/worker.h

bin_PROGRAMS += bin/oprofiled
bin_oprofiled_SOURCES = daemon/service/main.c
bin_oprofiled_LDADD = $(OPD_LIBS)

dist_man_MANS += doc/man/oprofiled.8
dist_doc_DATA += doc/security.md doc/service.md
