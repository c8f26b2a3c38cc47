libpp_a_SOURCES += \
	libpp/page/account.c \
	libpp/page/account.h \
	libpp/page/data.c \
	libpp/page/data.h \
	libpp/page/encode.c \
	libpp/page/encode.h \
	libpp/page/fold.c \
	libpp/page/fold.h \
	libpp/page/hits.c \
	libpp/page/hits.h \
	libpp/page/html.c \
	libpp/page/listings.c \
	libpp/page/listings.h \
	libpp/page/planter.c \
	libpp/page/planter.h \
	libpp/page/processes.c \
	libpp/page/processes.h \
	libpp/page/slots.c \
	libpp/page/slots.h \
	libpp/page/svg.c \
	libpp/page/tree.c \
	libpp/page/tree.h

# These become one script, in this order.
page_scripts = \
	$(srcdir)/libpp/page/web/dom.js \
	$(srcdir)/libpp/page/web/words.js \
	$(srcdir)/libpp/page/web/data.js \
	$(srcdir)/libpp/page/web/view.js \
	$(srcdir)/libpp/page/web/sums.js \
	$(srcdir)/libpp/page/web/waits.js \
	$(srcdir)/libpp/page/web/change.js \
	$(srcdir)/libpp/page/web/branches.js \
	$(srcdir)/libpp/page/web/colours.js \
	$(srcdir)/libpp/page/web/quality.js \
	$(srcdir)/libpp/page/web/header.js \
	$(srcdir)/libpp/page/web/toolbar.js \
	$(srcdir)/libpp/page/web/timeline.js \
	$(srcdir)/libpp/page/web/matches.js \
	$(srcdir)/libpp/page/web/flame.js \
	$(srcdir)/libpp/page/web/columns.js \
	$(srcdir)/libpp/page/web/table.js \
	$(srcdir)/libpp/page/web/listing.js \
	$(srcdir)/libpp/page/web/detail.js \
	$(srcdir)/libpp/page/web/main.js
page_styles = $(srcdir)/libpp/page/web/layout.css $(srcdir)/libpp/page/web/tables.css
page_body = $(srcdir)/libpp/page/web/body.html
page_arrays = libpp/page/body.inc libpp/page/script.inc libpp/page/style.inc

# Files as the initialiser of an array, made with POSIX tools alone so that a cross-build can.
page_embed = embed() { $(MKDIR_P) libpp/page && od -An -v -tu1 "$$@" >$@.bytes && \
	sed 's/[0-9][0-9]*/&,/g' $@.bytes >$@.new && rm $@.bytes && mv $@.new $@; }; embed

libpp/page/body.inc: $(page_body)
	$(AM_V_GEN)$(page_embed) $(page_body)
libpp/page/script.inc: $(page_scripts)
	$(AM_V_GEN)$(page_embed) $(page_scripts)
libpp/page/style.inc: $(page_styles)
	$(AM_V_GEN)$(page_embed) $(page_styles)
libpp/page/html.$(OBJEXT): $(page_arrays)

BUILT_SOURCES += $(page_arrays)
CLEANFILES += $(page_arrays)
EXTRA_DIST += $(page_body) $(page_scripts) $(page_styles)

dist_doc_DATA += doc/page.md
docimagesdir = $(docdir)/images
dist_docimages_DATA = doc/images/report.png
