#include "daemon/jit/locate.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"

/* Both a file's times and a process's start are rounded to ticks. */
#define CLOCK_SLACK_NS (30 * OP_MILLISECOND)
#define START_TIME_PLACE 20

/* 0 if it cannot be read. */
static uint64_t start_wall_ns(int32_t pid, int64_t wall_offset_ns)
{
	OP_AUTO_FREE char *status = op_proc_read(pid, "stat");
	uint64_t ticks; /* of a clock that runs during a suspend */

	if (!op_proc_stat_number(status, START_TIME_PLACE, &ticks))
		return 0;

	uint64_t suspended_ns = op_clock_ns(CLOCK_BOOTTIME) - op_clock_ns(CLOCK_MONOTONIC);

	return ticks * (OP_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)) - suspended_ns +
	       (uint64_t)wall_offset_ns;
}

static bool has_our_tmp(int32_t tid)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/%" PRId32 "/root/tmp", tid);
	struct stat ours, theirs;

	return lstat("/tmp", &ours) == 0 && lstat(path, &theirs) == 0 &&
	       ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

/* A process that had gone before it was first sought is taken to have been like its parent. */
static void take_after_parent(struct opd_jit_owner *owner)
{
	OP_AUTO_FREE char *status = op_proc_read(owner->parent_pid, "status");
	uint64_t uid = geteuid();

	if (status)
		op_proc_number(status, "Uid", OP_PROC_LAST, 10, &uid);
	owner->uid = (uid_t)uid;
	owner->inner_pid = owner->pid;
	owner->shares_our_tmp = owner->began_wall_ns != 0;
}

void opd_jit_owner_refresh(struct opd_jit_owner *owner, int64_t wall_offset_ns)
{
	OP_AUTO_FREE char *status = op_proc_read(owner->tid, "status");
	uint64_t uid, inner_pid = (uint64_t)owner->pid;

	/* A zombie has no memory to tell of. */
	owner->is_alive = status && strstr(status, "\nVmSize:") &&
			  op_proc_number(status, "Uid", OP_PROC_LAST, 10, &uid);
	if (!owner->is_alive) {
		if (!owner->inner_pid)
			take_after_parent(owner);
		return;
	}
	op_proc_number(status, "NStgid", OP_PROC_LAST, 10, &inner_pid);
	owner->was_seen_alive = true;
	owner->uid = (uid_t)uid;
	owner->inner_pid = (int32_t)inner_pid;
	owner->shares_our_tmp = has_our_tmp(owner->tid);
	if (!owner->began_wall_ns)
		owner->began_wall_ns = start_wall_ns(owner->pid, wall_offset_ns);
}

/* With O_PATH, as the process would find it, except that the last part is not followed. */
static int find(const struct opd_jit_owner *owner, const char *path)
{
	OP_AUTO_CLOSE int root_fd = owner->is_alive ? op_proc_open_root(owner->tid) : -1;
	int fd = root_fd < 0 ? -1 : op_file_find_in_root(root_fd, path, O_NOFOLLOW);

	if (fd < 0 && owner->shares_our_tmp && (root_fd < 0 || errno == ENOSYS))
		fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	return fd;
}

static struct op_error *open_if_owned(const struct opd_jit_owner *owner, int path_fd,
				      const struct stat *status, int *ret_fd)
{
	if (S_ISLNK(status->st_mode))
		return op_error_new(ELOOP, "it is a link");
	if (!S_ISREG(status->st_mode))
		return op_error_new(EINVAL, "it is not a regular file");
	/* A server may write it before it drops root. A second name could be anyone's hard link. */
	if (status->st_uid != owner->uid && (status->st_uid != 0 || status->st_nlink > 1))
		return op_error_new(EPERM, "it belongs to user %u, and the process to user %u",
				    status->st_uid, owner->uid);
	*ret_fd = op_file_reopen_regular(path_fd);
	return *ret_fd < 0 ? op_error_errno("it cannot be opened") : NULL;
}

struct op_error *opd_jit_open_in_tmp(const struct opd_jit_owner *owner, const char *path,
				     int *ret_fd)
{
	OP_AUTO_CLOSE int path_fd = find(owner, path);
	struct stat status;

	*ret_fd = -1;
	if (path_fd < 0 || fstat(path_fd, &status) < 0)
		return NULL;
	if (S_ISREG(status.st_mode) &&
	    op_timespec_ns(status.st_mtim) + CLOCK_SLACK_NS < owner->began_wall_ns)
		return op_error_new(ESTALE, "it is older than the process");
	return open_if_owned(owner, path_fd, &status, ret_fd);
}

static bool is_inode(int path_fd, uint64_t inode, struct stat *ret)
{
	return path_fd >= 0 && fstat(path_fd, ret) == 0 && ret->st_ino == inode;
}

struct op_error *opd_jit_open_mapped(const struct opd_jit_owner *owner,
				     const struct opd_mapping *mapping, int *ret_fd)
{
	OP_AUTO_FREE char *link = op_asprintf("/proc/%" PRId32 "/map_files/%" PRIx64 "-%" PRIx64,
					      owner->tid, mapping->start, mapping->end);
	OP_AUTO_CLOSE int path_fd = open(link, O_PATH | O_CLOEXEC);
	struct stat status;

	*ret_fd = -1;
	if (!is_inode(path_fd, mapping->image->file.inode, &status)) {
		op_cleanup_close(&path_fd);
		path_fd = find(owner, mapping->image->known.name);
		if (path_fd < 0)
			return op_error_new(ENOENT, "it had gone before it could be opened");
		if (!is_inode(path_fd, mapping->image->file.inode, &status))
			return op_error_new(ESTALE, "another file has taken its place");
	}

	struct opd_jit_owner reader = *owner;

	/* Its user was only guessed, but it could read what it mapped. */
	if (!owner->was_seen_alive)
		reader.uid = status.st_uid;
	return open_if_owned(&reader, path_fd, &status, ret_fd);
}
