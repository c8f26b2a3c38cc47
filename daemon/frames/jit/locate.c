#include "daemon/frames/jit/locate.h"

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

static bool has_our_tmp(const struct opd_host *host, int32_t tid)
{
	OP_AUTO_CLOSE int root_fd = host->open_root(host->context, tid);
	struct stat ours, theirs;

	return lstat("/tmp", &ours) == 0 &&
	       !fstatat(root_fd, "tmp", &theirs, AT_SYMLINK_NOFOLLOW) &&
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
	owner->shares_our_tmp = has_our_tmp(owner->host, owner->tid);
	if (!owner->began_wall_ns)
		owner->began_wall_ns = start_wall_ns(owner->pid, wall_offset_ns);
}

/* As the process would find it, except that the last part is not followed. */
static int find(const struct opd_jit_owner *owner, const char *path)
{
	const struct opd_host *host = owner->host;
	OP_AUTO_CLOSE int root_fd =
		owner->is_alive ? host->open_root(host->context, owner->tid) : -1;
	struct opd_file_request file = { path, root_fd, .refuses_link = true };
	int fd = root_fd < 0 ? -1 : host->open_file(host->context, &file);

	if (root_fd < 0)
		errno = ENOENT;
	file.root_fd = -1;
	if (fd < 0 && owner->shares_our_tmp && (root_fd < 0 || errno == ENOSYS))
		fd = host->open_file(host->context, &file);
	return fd;
}

/* After find() has failed. */
static struct op_error *explain_refusal(void)
{
	if (errno == ELOOP)
		return op_error_new(ELOOP, "it is a link");
	if (errno == EINVAL)
		return op_error_new(EINVAL, "it is not a regular file");
	return errno == EACCES ? op_error_errno("it cannot be opened") : NULL;
}

/* A server may write it before it drops root. A second name could be anyone's hard link. */
static struct op_error *check_owner(const struct opd_jit_owner *owner, const struct stat *status)
{
	if (status->st_uid != owner->uid && (status->st_uid != 0 || status->st_nlink > 1))
		return op_error_new(EPERM, "it belongs to user %u, and the process to user %u",
				    status->st_uid, owner->uid);
	return NULL;
}

struct op_error *opd_jit_open_in_tmp(const struct opd_jit_owner *owner, const char *path,
				     int *ret_fd)
{
	OP_AUTO_CLOSE int fd = find(owner, path);
	struct stat status;

	*ret_fd = -1;
	if (fd < 0 || fstat(fd, &status) < 0)
		return explain_refusal();
	if (op_timespec_ns(status.st_mtim) + CLOCK_SLACK_NS < owner->began_wall_ns)
		return op_error_new(ESTALE, "it is older than the process");
	OP_TRY(check_owner(owner, &status));
	*ret_fd = op_steal_fd(&fd);
	return NULL;
}

static bool is_inode(int fd, uint64_t inode, struct stat *ret)
{
	return fd >= 0 && fstat(fd, ret) == 0 && ret->st_ino == inode;
}

struct op_error *opd_jit_open_mapped(const struct opd_jit_owner *owner,
				     const struct opd_mapping *mapping, int *ret_fd)
{
	OP_AUTO_FREE char *link = op_asprintf("/proc/%" PRId32 "/map_files/%" PRIx64 "-%" PRIx64,
					      owner->tid, mapping->start, mapping->end);
	OP_AUTO_CLOSE int fd = owner->host->open_file(
		owner->host->context,
		&(struct opd_file_request){ link, -1, .device = mapping->image->file.device });
	struct stat status;

	*ret_fd = -1;
	if (!is_inode(fd, mapping->image->file.inode, &status)) {
		op_cleanup_close(&fd);
		fd = find(owner, mapping->image->known.name);
		if (fd < 0 && errno != ELOOP && errno != EINVAL)
			return op_error_new(ENOENT, "it had gone before it could be opened");
		if (!is_inode(fd, mapping->image->file.inode, &status))
			return op_error_new(ESTALE, "another file has taken its place");
	}
	/* If its user was only guessed, it could still read what it mapped. */
	if (owner->was_seen_alive)
		OP_TRY(check_owner(owner, &status));
	*ret_fd = op_steal_fd(&fd);
	return NULL;
}
