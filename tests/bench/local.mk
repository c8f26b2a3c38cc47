# `make bench` runs every benchmark, and `make bench BENCH="record report"` some.
bench: all $(test_tools)
	@OPLENS_BUILD=$(abs_builddir) $(srcdir)/tests/bench/run $(BENCH)

.PHONY: bench
