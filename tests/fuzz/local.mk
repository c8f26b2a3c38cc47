# Made by tests/fuzz/run, in a tree that clang has instrumented.
tests/fuzz/%_fuzz: tests/fuzz/%_fuzz.c $(noinst_LIBRARIES) libtest.a
	$(AM_V_CCLD)$(MKDIR_P) tests/fuzz && $(COMPILE) -fsanitize=fuzzer $(AM_LDFLAGS) $(LDFLAGS) \
		-o $@ $< $(LDADD)
