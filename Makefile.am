# One Makefile for the whole tree. Each folder lists its own files in a local.mk.

ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I$(srcdir) $(SECCOMP_CFLAGS) $(BPF_CFLAGS) \
	-DOP_BINDIR='"$(bindir)"' -DOP_LIBDIR='"$(libdir)"' -DOP_SYSCONFDIR='"$(sysconfdir)"'
AM_CFLAGS = -std=gnu11 -pthread -ffunction-sections -fdata-sections \
	-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-missing-field-initializers \
	$(WERROR_CFLAGS)
# Every program is offered every library of its layers, and keeps only what it uses.
AM_LDFLAGS = -Wl,--as-needed -Wl,--gc-sections
if !HAVE_GLIBC
AM_CPPFLAGS += -include $(srcdir)/libop/base/musl.h
# musl takes the size of a thread's stack from here, and otherwise gives it only 128 KiB.
AM_LDFLAGS += -Wl,-z,stack-size=8388608
endif

OP_LIBS = libop.a $(POPT_LIBS) $(ELFUTILS_LIBS) $(ZSTD_LIBS) $(ZLIB_LIBS) $(LZMA_LIBS) \
	$(SECCOMP_LIBS) -lm
OPD_LIBS = libopd.a $(BPF_LIBS) $(OP_LIBS)
PP_LIBS = libpp.a $(BFD_LIBS) $(OP_LIBS)
PROBE_LIBS = libprobe.a libopd.a $(BPF_LIBS) $(PP_LIBS) $(TRACEFS_LIBS)

noinst_LIBRARIES = libop.a libopd.a libpp.a libprobe.a
libop_a_SOURCES =
libopd_a_SOURCES =
libpp_a_SOURCES =
libprobe_a_SOURCES =

bin_PROGRAMS =
EXTRA_PROGRAMS =
dist_man_MANS =
dist_doc_DATA = CHANGELOG.md
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = autogen.sh
.PHONY:

# A C test is one line, `unit_tests += tests/unit/NAME_test`, and is built from NAME_test.c.
unit_tests =
check_LIBRARIES = libtest.a
libtest_a_SOURCES =
LDADD = libtest.a $(PROBE_LIBS) $(CMOCKA_LIBS)
check_PROGRAMS = $(test_tools)
if HAVE_CMOCKA
check_PROGRAMS += $(unit_tests)
TESTS = $(unit_tests)
endif

include libop/base/local.mk
include libop/cli/local.mk
include libop/confine/local.mk
include libop/store/local.mk
include libop/elf/local.mk
include libop/event/local.mk
include libop/control/local.mk
include daemon/local.mk
include libpp/symbol/local.mk
include libpp/query/local.mk
include libpp/format/local.mk
include libpp/annotate/local.mk
include libpp/page/local.mk
include libpp/export/local.mk
include libpp/fleet/local.mk
include libprobe/local.mk
include libopagent/local.mk
include opcontrol/local.mk
include opreport/local.mk
include tests/local.mk
include tests/guest/local.mk
include tests/fuzz/local.mk
include tests/bench/local.mk
include doc/local.mk
include debian/local.mk
include packaging/local.mk
