dnl OP_BPF_PROGRAMS: finds a clang that compiles for BPF, and sets CLANG and BPF_PROGRAM_FLAGS. The
dnl programs take the kernel's and libbpf's headers from where the C compiler has them.
AC_DEFUN([OP_BPF_PROGRAMS], [
AC_REQUIRE([AC_CANONICAL_HOST])
AC_ARG_VAR([CLANG], [the compiler for BPF programs])
OP_FEATURE([bpf], [BPF_PROGRAMS], [the BPF programs, which need clang], [
	AC_CHECK_PROGS([CLANG], [clang])
	AS_CASE([$host_cpu], [x86_64], [op_arch=x86], [aarch64], [op_arch=arm64], [op_arch=])
	BPF_PROGRAM_FLAGS="--target=bpfel -std=gnu11 -ffreestanding -D__TARGET_ARCH_$op_arch $BPF_CFLAGS"
	for op_folder in $(LC_ALL=C $CC $CPPFLAGS -E -v -x c /dev/null 2>&1 |
			   sed -n '/search starts here/,/End of search/s/^ //p')
	do
		BPF_PROGRAM_FLAGS="$BPF_PROGRAM_FLAGS -idirafter $op_folder"
	done
	AC_MSG_CHECKING([whether BPF programs can be compiled])
	AS_IF([test -n "$op_arch" && test -n "$CLANG" &&
	       $CLANG $BPF_PROGRAM_FLAGS -I"$srcdir" -c -o conftest.o -x c \
		      "$srcdir/daemon/source/bpf/base.bpf.h" 2>&AS_MESSAGE_LOG_FD], [op_found=yes])
	rm -f conftest.o
	AC_MSG_RESULT([$op_found])], [make-only])
AC_SUBST([BPF_PROGRAM_FLAGS])
])
