dnl OP_JVMTI: finds a JDK's headers, and sets JVMTI_CFLAGS.
AC_DEFUN([OP_JVMTI], [
OP_FEATURE([jvmti], [JVMTI], [the Java agent], [
	AC_MSG_CHECKING([for jvmti.h])
	op_javac=$(readlink -f "$(command -v javac)" 2>/dev/null)
	for op_jdk in "$JAVA_HOME" /usr/lib/jvm/default-java "${op_javac%/bin/javac}" /usr/lib/jvm/*
	do
		AS_IF([test -n "$op_jdk" && test -f "$op_jdk/include/jvmti.h"], [
			JVMTI_CFLAGS="-isystem $op_jdk/include -isystem $op_jdk/include/linux"
			op_found=yes
			break])
	done
	AC_MSG_RESULT([$op_found])], [make-only])
AC_SUBST([JVMTI_CFLAGS])
])
