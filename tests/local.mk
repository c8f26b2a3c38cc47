# Tests and tools are distributed by folder, so a new file needs no line here.
dist_folders = tests build-aux .ci
EXTRA_DIST += quickstart run-tests .clang-format .clang-tidy .shellcheckrc

dist-hook: dist-folders
dist-folders:
	cd $(srcdir) && find $(dist_folders) \
		\( -name node_modules -o -name autotools -o -name .deps -o -name .libs \) -prune -o \
		-type f ! -name '*.[ao]' ! -name '*_test' ! -name '*_fuzz' ! -name '*_test.log' \
		! -name '*.trs' ! -name .dirstamp ! -name '*~' -print | \
	while read -r file; do \
		copy="$(abs_builddir)/$(distdir)/$$file"; \
		case "$(distdir)" in /*) copy="$(distdir)/$$file";; esac; \
		test -e "$$copy" || { $(MKDIR_P) "$${copy%/*}" && cp -p "$$file" "$$copy"; } || exit; \
	done

# Beside the commands, where tests and benchmarks find them. Plain `make` leaves them out.
test_tools = bin/copysession bin/mksession bin/mkstacks bin/pylines bin/symbolize bin/tendsession
bin_copysession_SOURCES = tests/tools/copysession.c
bin_copysession_LDADD = $(OP_LIBS)
bin_mksession_SOURCES = tests/tools/mksession.c
bin_mksession_LDADD = $(PP_LIBS)
bin_mkstacks_SOURCES = tests/tools/mkstacks.c
bin_mkstacks_LDADD = $(OP_LIBS)
bin_pylines_SOURCES = tests/tools/pylines.c
bin_pylines_LDADD = $(OPD_LIBS)
bin_symbolize_SOURCES = tests/tools/symbolize.c
bin_symbolize_LDADD = $(PP_LIBS)
bin_tendsession_SOURCES = tests/tools/tendsession.c
bin_tendsession_LDADD = $(OP_LIBS)

# What run-tests and the scripts of build-aux ask of the build.
test-programs: $(check_PROGRAMS)
built-sources: $(BUILT_SOURCES)
print-unit-tests:
	@printf '%s\n' $(TESTS)
print-lint-flags: $(BUILT_SOURCES)
	@printf '%s\n' -std=gnu11 $(DEFS) -I$(abs_srcdir) -I$(abs_builddir) $(AM_CPPFLAGS) \
		$(CPPFLAGS) $(JVMTI_CFLAGS) $(TRACEFS_CFLAGS) $(NCURSES_CFLAGS) $(CURL_CFLAGS)

print-warning-flags:
	@printf '%s\n' $(filter -W%,$(AM_CFLAGS))
print-sources:
	@printf '%s\n' $(sort $(filter %.c,$(SOURCES) $(bpf_programs)))

.PHONY: dist-folders test-programs built-sources print-unit-tests print-lint-flags \
	print-warning-flags print-sources

dist_doc_DATA += doc/development.md
AM_TESTS_ENVIRONMENT = export SOURCE=$(abs_srcdir) SHARED=$${OPLENS_SHARED:-$(abs_srcdir)/../shared};
