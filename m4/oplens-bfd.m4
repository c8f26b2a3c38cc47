dnl OP_BFD: finds bfd, opcodes and libiberty, and sets BFD_LIBS. Their interface changes with every
dnl release of binutils, so they are linked statically where that is possible.
AC_DEFUN([OP_BFD], [
AC_CHECK_HEADER([bfd.h], [], [OP_NEED([libbfd])])
AC_CHECK_HEADERS([libiberty/demangle.h demangle.h], [op_demangle=yes])
AS_IF([test "x$op_demangle" != xyes], [OP_NEED([libiberty])])
AC_CACHE_CHECK([how to link bfd], [op_cv_bfd_libs], [
	op_saved_libs=$LIBS
	op_cv_bfd_libs=no
	for op_libs in \
		"-l:libopcodes.a -l:libbfd.a -l:libsframe.a -liberty -lz $ZSTD_LIBS" \
		"-l:libopcodes.a -l:libbfd.a -liberty -lz $ZSTD_LIBS" \
		"-lopcodes -lbfd -liberty"
	do
		LIBS="$op_libs $op_saved_libs"
		AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <bfd.h>]], [[return !bfd_openr("", 0);]])],
			       [op_cv_bfd_libs=$op_libs; break])
	done
	LIBS=$op_saved_libs])
AS_IF([test "x$op_cv_bfd_libs" = xno], [OP_NEED([libbfd, with libopcodes and libiberty,])])
AC_SUBST([BFD_LIBS], [$op_cv_bfd_libs])
])
