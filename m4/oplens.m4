dnl OP_NEED(WHAT): stops, naming what is missing.
AC_DEFUN([OP_NEED], [AC_MSG_ERROR([$1 is needed; build-aux/install-deps installs or names it])])

dnl OP_FEATURE(NAME, PREFIX, PURPOSE, CHECK, [make-only]): a dependency that --without-NAME leaves
dnl out. CHECK sets op_found to yes or no. Defines HAVE_PREFIX for automake and, unless make-only,
dnl for C: there, a package that comes later has everything compiled again.
AC_DEFUN([OP_FEATURE], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [build without $3])], [], [with_$1=check])
op_found=no
AS_IF([test "x$with_$1" != xno], [$4])
AS_IF([test $op_found = yes],
      [m4_ifval([$5], [:], [AC_DEFINE([HAVE_$2], [1], [Define to build with $3.])])],
      [test "x$with_$1" = xyes], [OP_NEED([$1])],
      [op_left_out="$op_left_out $1"])
AM_CONDITIONAL([HAVE_$2], [test $op_found = yes])
])

dnl OP_FEATURE_PKG(NAME, PREFIX, PURPOSE, MODULES, [make-only]): the same, through pkg-config.
AC_DEFUN([OP_FEATURE_PKG],
	 [OP_FEATURE([$1], [$2], [$3], [PKG_CHECK_MODULES([$2], [$4], [op_found=yes], [:])], [$5])])

dnl OP_FEATURE_LIB(NAME, PREFIX, PURPOSE, HEADER, LIBRARY, FUNCTION): the same, without it.
AC_DEFUN([OP_FEATURE_LIB], [
OP_FEATURE([$1], [$2], [$3],
	   [AC_CHECK_HEADER([$4], [AC_CHECK_LIB([$5], [$6], [op_found=yes $2_LIBS=-l$5])])])
AC_SUBST([$2_LIBS])
])
