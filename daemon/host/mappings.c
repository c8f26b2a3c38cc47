/* What /proc and the mounts tell of a mapping, short of reading its file. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "daemon/host/linux.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/base/text.h"

#define DELETED " (deleted)"

void opd_linux_mapping_link(int32_t pid, const struct opd_mmap *mapping,
			    char ret[OPD_PROC_LINK_SIZE])
{
	snprintf(ret, OPD_PROC_LINK_SIZE, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
		 mapping->start, mapping->end);
}

static char *without_mark(char *path)
{
	if (op_ends_with(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = '\0';
	return path;
}

static bool read_link(struct opd_door *door, const char *link, char ret[PATH_MAX])
{
	return opd_door_read_link(door, link, ret) && without_mark(ret);
}

/* A record has the path from the process's root, and a link has it from ours. */
bool opd_linux_link_leads_to(struct opd_door *door, const char *link, const char *path)
{
	char target[PATH_MAX];

	return read_link(door, link, target) && op_ends_with(target, path);
}

/* Anyone who may read a process's maps may read these links, though only root may follow them. */
enum opd_mapping_state opd_linux_check_mapping(void *context, int32_t pid,
					       const struct opd_mmap *mapping)
{
	char link[OPD_PROC_LINK_SIZE], target[PATH_MAX];

	if (opd_door_query_mapping(context, pid, mapping->start, mapping->end, target) &&
	    op_ends_with(without_mark(target), mapping->path))
		return OPD_MAPPING_THERE;
	opd_linux_mapping_link(pid, mapping, link);
	if (opd_linux_link_leads_to(context, link, mapping->path))
		return OPD_MAPPING_THERE;
	if (errno && errno != ENOENT)
		return OPD_MAPPING_UNKNOWN;
	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	return read_link(context, link, target) ? OPD_MAPPING_CHANGED : OPD_MAPPING_UNKNOWN;
}

/* Before Linux 5.8 the device stands for the mount. 0 if it is not there. */
static uint64_t mount_of(int dir_fd, const char *path)
{
	struct statx status;

	if (statx(dir_fd, path, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC,
		  STATX_MNT_ID, &status))
		return 0;
	if (status.stx_mask & STATX_MNT_ID)
		return status.stx_mnt_id + 1;
	return (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor;
}

/* These rename a deleted file that is open, so that its folder cannot be removed. */
static bool hides_deleted_files(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) || system.f_type == NFS_SUPER_MAGIC ||
	       system.f_type == FUSE_SUPER_MAGIC;
}

/* A memfd is on no mount, and nobody unmounts / or /tmp, unless they are those of a chroot. */
enum opd_holding opd_linux_may_hold(void *context, int32_t pid, int fd)
{
	char link[OPD_PROC_LINK_SIZE], target[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, target, strlen("/memfd:") + 1) > 0 && op_starts_with(target, "/memfd:"))
		return OPD_HOLD_WHILE_IT_RUNS;
	snprintf(link, sizeof(link), "/proc/%d/root", pid);

	bool has_plain_root = read_link(context, link, target) && !strcmp(target, "/");
	OP_AUTO_CLOSE int root_fd = opd_linux_open_root(context, has_plain_root ? pid : 0);
	uint64_t mount = mount_of(fd, "");
	bool is_on_root = mount == mount_of(root_fd, "");

	if (!mount || (!is_on_root && mount != mount_of(root_fd, "tmp")) || hides_deleted_files(fd))
		return OPD_HOLD_NEVER;
	return is_on_root && op_is_our_root(root_fd) ? OPD_HOLD_FREELY : OPD_HOLD_WHILE_IT_RUNS;
}
