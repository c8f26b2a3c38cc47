#include "daemon/frames/jit/locate.h"

#include <errno.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"

/* Both a file's times and a process's start are rounded to ticks. */
#define CLOCK_SLACK_NS (30 * OP_MILLISECOND)

/* A process that had gone before it was first sought is taken to have been like its parent. */
static void take_after_parent(struct opd_jit_owner *owner)
{
	const struct opd_host *host = owner->host;
	struct opd_process_info parent;

	owner->uid = host->describe_process(host->context, owner->parent_pid, owner->parent_pid,
					    &parent) ?
			     parent.uid :
			     geteuid();
	owner->inner_pid = owner->pid;
	owner->shares_our_tmp = owner->began_wall_ns != 0;
}

void opd_jit_owner_refresh(struct opd_jit_owner *owner)
{
	const struct opd_host *host = owner->host;
	struct opd_process_info info;

	owner->is_alive = host->describe_process(host->context, owner->pid, owner->tid, &info) &&
			  info.is_alive;
	if (!owner->is_alive) {
		if (!owner->inner_pid)
			take_after_parent(owner);
		return;
	}
	owner->was_seen_alive = true;
	owner->uid = info.uid;
	owner->inner_pid = info.inner_pid ?: owner->pid;
	owner->shares_our_tmp = info.shares_our_tmp;
	if (!owner->began_wall_ns)
		owner->began_wall_ns = info.began_wall_ns;
}

static bool status_of(const struct opd_jit_owner *owner, int fd, struct stat *ret)
{
	return fd >= 0 && owner->host->stat_file(owner->host->context, fd, ret, NULL);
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
	const struct opd_host *host = owner->host;
	struct stat status;

	*ret_fd = -1;
	/* Most runtimes never write one, and are asked again every second. */
	if (owner->shares_our_tmp && host->tmp_lacks_file &&
	    host->tmp_lacks_file(host->context, path))
		return NULL;

	OP_AUTO_CLOSE int fd = find(owner, path);

	if (!status_of(owner, fd, &status))
		return explain_refusal();
	if (op_timespec_ns(status.st_mtim) + CLOCK_SLACK_NS < owner->began_wall_ns)
		return op_error_new(ESTALE, "it is older than the process");
	OP_TRY(check_owner(owner, &status));
	*ret_fd = op_steal_fd(&fd);
	return NULL;
}

static bool is_inode(const struct opd_jit_owner *owner, int fd, uint64_t inode, struct stat *ret)
{
	return status_of(owner, fd, ret) && ret->st_ino == inode;
}

struct op_error *opd_jit_open_mapped(const struct opd_jit_owner *owner,
				     const struct opd_mapping *mapping, int *ret_fd)
{
	struct opd_mmap file = opd_mapping_describe(mapping);
	OP_AUTO_CLOSE int fd = owner->host->open_mapped(owner->host->context, owner->tid, &file);
	struct stat status;

	*ret_fd = -1;
	if (!is_inode(owner, fd, mapping->image->file.inode, &status)) {
		op_cleanup_close(&fd);
		fd = find(owner, mapping->image->known.name);
		if (fd < 0 && errno != ELOOP && errno != EINVAL)
			return op_error_new(ENOENT, "it had gone before it could be opened");
		if (!is_inode(owner, fd, mapping->image->file.inode, &status))
			return op_error_new(ESTALE, "another file has taken its place");
	}
	/* If its user was only guessed, it could still read what it mapped. */
	if (owner->was_seen_alive)
		OP_TRY(check_owner(owner, &status));
	*ret_fd = op_steal_fd(&fd);
	return NULL;
}
