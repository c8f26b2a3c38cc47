dist_doc_DATA += doc/architecture.md doc/performance.md doc/stacks.md doc/switching.md
dist_doc_DATA += doc/README.md doc/glossary.md doc/guide.md doc/missing-names.md doc/support.md

docexamplesdir = $(docdir)/examples
dist_docexamples_DATA = \
	doc/examples/Shop.java \
	doc/examples/invoices.c \
	doc/examples/nightly.py \
	doc/examples/payments.c \
	doc/examples/shop.py

# In the source tree the changelog lies above the manual, and once installed it lies beside it.
relink_manual = cd "$(DESTDIR)$(docdir)" && \
	sed -i -e 's|](doc/|](|g' -e 's|](\.\./CHANGELOG|](CHANGELOG|g' CHANGELOG.md README.md

install-data-hook:
	$(relink_manual)

# The manual alone, which needs nothing to be compiled.
install-manual: install-dist_docDATA install-dist_docexamplesDATA install-dist_docimagesDATA
	$(relink_manual)

.PHONY: install-manual
