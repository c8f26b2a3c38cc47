/* SPDX-License-Identifier: MIT */
#include "libopagent/dump.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "libopagent/sweep.h"

#if defined(__x86_64__)
#define MACHINE EM_X86_64
#elif defined(__aarch64__)
#define MACHINE EM_AARCH64
#elif defined(__i386__)
#define MACHINE EM_386
#else
#define MACHINE EM_NONE
#endif

enum { MAGIC = 0x4a695444, FORMAT_VERSION = 1, HEADER_SIZE = 40 };

uint64_t opa_now_ns(void)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

bool opa_dump_is_open(const struct opa_dump *dump)
{
	struct stat status;

	return fstat(dump->fd, &status) == 0 && status.st_dev == dump->device &&
	       status.st_ino == dump->inode;
}

void opa_dump_close(struct opa_dump *dump)
{
	if (opa_dump_is_open(dump))
		close(dump->fd);
	dump->fd = -1;
}

int opa_dump_append(struct opa_dump *dump, const struct iovec *parts, size_t count)
{
	size_t size = 0;
	ssize_t written;

	for (size_t i = 0; i < count; i++)
		size += parts[i].iov_len;
	do
		written = pwritev(dump->fd, parts, (int)count, (off_t)dump->size);
	while (written < 0 && errno == EINTR);
	if (written < 0)
		return errno;
	if ((size_t)written < size)
		return ftruncate(dump->fd, (off_t)dump->size) < 0 ? errno : ENOSPC;
	dump->size += size;
	return 0;
}

/* Where a standard stream is closed, the program's output must not end up in the dump. */
static int move_past_streams(int fd)
{
	if (fd < 0 || fd > STDERR_FILENO)
		return fd;

	int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	close(fd);
	return moved;
}

static int start(int fd, struct opa_dump *ret)
{
	struct opa_file_header header = { .magic = MAGIC,
					  .version = FORMAT_VERSION,
					  .size = HEADER_SIZE,
					  .machine = MACHINE,
					  .pid = (uint32_t)getpid(),
					  .time_ns = opa_now_ns(),
					  .record_type = OPA_CODE_UNWINDING_INFO,
					  .record_size = sizeof(header) - HEADER_SIZE,
					  .mark = OPA_MARK };
	struct stat status;

	if (fstat(fd, &status) < 0)
		return errno;
	flock(fd, LOCK_SH | LOCK_NB);
	*ret = (struct opa_dump){ fd, status.st_dev, status.st_ino };
	return opa_dump_append(ret, &(struct iovec){ &header, sizeof(header) }, 1);
}

/* The mapping stays for the life of the process, for profilers that start later. */
static bool advertise(int fd)
{
	size_t size = (size_t)sysconf(_SC_PAGESIZE);
	void *mapping = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

	if (mapping != MAP_FAILED)
		madvise(mapping, size, MADV_DONTFORK);
	return mapping != MAP_FAILED;
}

static int create_in(const char *folder, struct opa_dump *ret)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/jit-%d.dump", folder, getpid()) >= (int)sizeof(path))
		return ENAMETOOLONG;

	/* O_EXCL follows no link. */
	int fd = move_past_streams(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));

	if (fd < 0)
		return errno;

	int failure = start(fd, ret);

	/* On a file system mounted noexec it can be found only under its usual name. */
	if (!failure && !advertise(fd) && strcmp(folder, OPA_TMP) != 0)
		failure = EPERM;
	if (failure) {
		unlink(path);
		close(fd);
	}
	return failure;
}

static int create_below(const char *parent, struct opa_dump *ret)
{
	char folder[PATH_MAX];

	if (snprintf(folder, sizeof(folder), "%s/" OPA_FOLDER_PREFIX "XXXXXX", parent) >=
	    (int)sizeof(folder))
		return ENAMETOOLONG;
	if (!mkdtemp(folder))
		return errno;

	int failure = create_in(folder, ret);

	if (failure)
		rmdir(folder);
	return failure;
}

int opa_dump_create(struct opa_dump *ret)
{
	const char *chosen = secure_getenv("JITDUMPDIR");

	if (chosen && *chosen) {
		opa_sweep(chosen);
		if (!create_below(chosen, ret))
			return 0;
	}
	opa_sweep(OPA_TMP);

	int failure = create_in(OPA_TMP, ret);

	return failure == EEXIST ? create_below(OPA_TMP, ret) : failure;
}
