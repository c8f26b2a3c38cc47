libpp_a_SOURCES += \
	libpp/fleet/bookmark.c \
	libpp/fleet/bookmark.h \
	libpp/fleet/choice.c \
	libpp/fleet/choice.h \
	libpp/fleet/clickhouse.c \
	libpp/fleet/clickhouse.h \
	libpp/fleet/cluster.c \
	libpp/fleet/cluster.h \
	libpp/fleet/cpu_time.c \
	libpp/fleet/cpu_time.h \
	libpp/fleet/endpoint.c \
	libpp/fleet/endpoint.h \
	libpp/fleet/engine.c \
	libpp/fleet/engine.h \
	libpp/fleet/http.c \
	libpp/fleet/http.h \
	libpp/fleet/labels.c \
	libpp/fleet/labels.h \
	libpp/fleet/lexicon.c \
	libpp/fleet/lexicon.h \
	libpp/fleet/load.c \
	libpp/fleet/load.h \
	libpp/fleet/pieces.c \
	libpp/fleet/pieces.h \
	libpp/fleet/pyroscope.c \
	libpp/fleet/pyroscope.h \
	libpp/fleet/rows.c \
	libpp/fleet/rows.h \
	libpp/fleet/schema.c \
	libpp/fleet/schema.h \
	libpp/fleet/sender.c \
	libpp/fleet/sender.h \
	libpp/fleet/source.c \
	libpp/fleet/source.h

dist_doc_DATA += doc/fleet.md
