libopd_a_SOURCES += \
	daemon/source/bpf/gaps.h \
	daemon/source/bpf/hooks.c \
	daemon/source/bpf/hooks.h \
	daemon/source/bpf/layout.c \
	daemon/source/bpf/layout.h \
	daemon/source/bpf/notes.c \
	daemon/source/bpf/notes.h \
	daemon/source/bpf/object.c \
	daemon/source/bpf/object.h \
	daemon/source/bpf/shared.h \
	daemon/source/bpf/source.c \
	daemon/source/bpf/source.h \
	daemon/source/bpf/waits.h

# object.c embeds each of these.
bpf_programs = \
	daemon/source/bpf/filter.bpf.c \
	daemon/source/bpf/perl.bpf.c \
	daemon/source/bpf/php.bpf.c \
	daemon/source/bpf/python.bpf.c \
	daemon/source/bpf/ruby.bpf.c \
	daemon/source/bpf/sample.bpf.c \
	daemon/source/bpf/v8.bpf.c \
	daemon/source/bpf/waits.bpf.c

EXTRA_DIST += $(bpf_programs) \
	daemon/source/bpf/base.bpf.h \
	daemon/source/bpf/capture.bpf.h \
	daemon/source/bpf/golang.bpf.h \
	daemon/source/bpf/kernel.bpf.h \
	daemon/source/bpf/members.bpf.h \
	daemon/source/bpf/signal.bpf.h \
	daemon/source/bpf/skips.bpf.h \
	daemon/source/bpf/stack.bpf.h \
	daemon/source/bpf/task.bpf.h

unit_tests += tests/unit/layout_test tests/unit/notes_test

bpf_objects = $(bpf_programs:.c=.elf)
CLEANFILES += $(bpf_objects) $(bpf_programs:.c=.d)

# -g gives the BTF that libbpf needs. The verifier takes only optimized code.
%.bpf.elf: %.bpf.c
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(CLANG) $(BPF_PROGRAM_FLAGS) -I$(srcdir) -O2 -g \
		-ffile-prefix-map=$(abs_builddir)=. -Wall -Wextra -Wshadow -Wno-unused-parameter \
		-Wno-missing-field-initializers $(WERROR_CFLAGS) -MMD -MP -MF $*.bpf.d -c -o $@ $<

-include $(bpf_programs:.c=.d)

if HAVE_BPF_PROGRAMS
bpf_embedder = daemon/source/bpf/object.$(OBJEXT)
$(bpf_embedder): $(bpf_objects)
$(bpf_embedder): DEFS += -DHAVE_BPF_PROGRAMS
endif

print-bpf-lint-flags:
	@printf '%s\n' $(BPF_PROGRAM_FLAGS) -I$(abs_srcdir)

.PHONY: print-bpf-lint-flags
