/*
 * What the sources take from glibc and musl lacks. Where the C library is not glibc, configure has
 * the compiler include this before every file, so no source names it.
 */
#ifndef OP_BASE_MUSL_H
#define OP_BASE_MUSL_H

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define ACCESSPERMS 0777
#define DEFFILEMODE 0666
#define R_AARCH64_IRELATIVE 1032

#define TEMP_FAILURE_RETRY(call)                           \
	({                                                 \
		long op_result;                            \
                                                           \
		do                                         \
			op_result = (call);                \
		while (op_result == -1 && errno == EINTR); \
		op_result;                                 \
	})

/* musl gives free memory back by itself. */
#define mallopt(parameter, value) ((void)0)
#define malloc_trim(pad) ((void)0)

/* Its request is an int, where the kernel's headers give unsigned ones. */
#define ioctl(fd, request, ...) ioctl(fd, (int)(request), ##__VA_ARGS__)

/* It has statx() only from 1.2.5, and without the later fields, so the kernel's stands in. */
#define statx op_statx
#define statx_timestamp op_statx_timestamp
#include <linux/stat.h>

static inline int statx(int dir_fd, const char *path, int flags, unsigned mask, struct statx *ret)
{
	return (int)syscall(SYS_statx, dir_fd, path, flags, mask, ret);
}

/* Nor has it renameat2(). */
#define RENAME_EXCHANGE (1 << 1)
#define renameat2(...) ((int)syscall(SYS_renameat2, __VA_ARGS__))

#endif
