AC_PREREQ([2.69])
AC_INIT([oplens], [0.2.0])
AC_CONFIG_SRCDIR([libop/base/error.h])
AC_CONFIG_AUX_DIR([build-aux/autotools])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
: "${AR_FLAGS=cr}"
AC_SUBST([ARFLAGS], [$AR_FLAGS])
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "x$enable_werror" = xyes], [WERROR_CFLAGS=-Werror])
AC_SUBST([WERROR_CFLAGS])

AC_CHECK_DECL([__GLIBC__], [have_glibc=yes], [], [[#include <limits.h>]])
AM_CONDITIONAL([HAVE_GLIBC], [test "x$have_glibc" = xyes])

PKG_CHECK_MODULES([POPT], [popt], [], [OP_NEED([libpopt])])
PKG_CHECK_MODULES([ELFUTILS], [libdw libelf], [], [OP_NEED([elfutils (libdw and libelf)])])
PKG_CHECK_MODULES([ZSTD], [libzstd], [], [OP_NEED([libzstd])])
PKG_CHECK_MODULES([ZLIB], [zlib], [], [OP_NEED([zlib])])
PKG_CHECK_MODULES([BPF], [libbpf >= 0.7], [], [OP_NEED([libbpf])])
PKG_CHECK_MODULES([SECCOMP], [libseccomp >= 2.5], [], [OP_NEED([libseccomp])])
AC_CHECK_HEADER([xxhash.h], [], [OP_NEED([xxHash])])
AC_CHECK_HEADER([uthash.h], [], [OP_NEED([uthash])])
AC_SEARCH_LIBS([dlopen], [dl])
OP_BFD

OP_FEATURE_LIB([pfm], [PFM], [each CPU model's own events], [perfmon/pfmlib.h], [pfm], [pfm_initialize])
OP_FEATURE_PKG([lzma], [LZMA], [MiniDebugInfo], [liblzma])
OP_FEATURE_PKG([debuginfod], [DEBUGINFOD], [debuginfod], [libdebuginfod])
OP_FEATURE_PKG([tracefs], [TRACEFS], [tracepoints], [libtraceevent])
OP_FEATURE_PKG([curl], [CURL], [ClickHouse and Pyroscope], [libcurl])
OP_FEATURE_PKG([ncurses], [NCURSES], [the full-screen view of optop], [ncursesw])
OP_FEATURE_PKG([libarchive], [LIBARCHIVE], [archives in one file], [libarchive >= 3.3.3], [make-only])
OP_FEATURE_PKG([cmocka], [CMOCKA], [the unit tests], [cmocka], [make-only])
OP_JVMTI
OP_BPF_PROGRAMS

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AS_IF([test -n "$op_left_out"], [AC_MSG_NOTICE([building without:$op_left_out])])
