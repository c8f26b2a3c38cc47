libpp_a_SOURCES += \
	libpp/format/escape.c \
	libpp/format/escape.h \
	libpp/format/fields.c \
	libpp/format/fields.h \
	libpp/format/preamble.c \
	libpp/format/preamble.h \
	libpp/format/quantity.c \
	libpp/format/quantity.h \
	libpp/format/records.c \
	libpp/format/records.h \
	libpp/format/report.h \
	libpp/format/script.c \
	libpp/format/sessions.c \
	libpp/format/sessions.h \
	libpp/format/terminal/figures.c \
	libpp/format/terminal/figures.h \
	libpp/format/terminal/grid.c \
	libpp/format/terminal/grid.h \
	libpp/format/terminal/headline.c \
	libpp/format/terminal/headline.h \
	libpp/format/terminal/layout.c \
	libpp/format/terminal/layout.h \
	libpp/format/terminal/screen.c \
	libpp/format/terminal/screen.h \
	libpp/format/terminal/shorten.c \
	libpp/format/terminal/shorten.h \
	libpp/format/text.c \
	libpp/format/text_images.c \
	libpp/format/text_images.h \
	libpp/format/text_stats.c \
	libpp/format/text_stats.h \
	libpp/format/text_symbols.c \
	libpp/format/text_symbols.h \
	libpp/format/text_timeline.c \
	libpp/format/text_timeline.h \
	libpp/format/waits.c \
	libpp/format/waits.h \
	libpp/format/xml.c

dist_man_MANS += doc/man/opreport.1
dist_doc_DATA += doc/reports.md doc/specifications.md doc/opreport.xsd
unit_tests += tests/unit/format_test
