#include "daemon/source/target.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/base/text.h"

static int open_cgroup_folder(const char *path)
{
	OP_AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs system;

	if (fd < 0 || fstatfs(fd, &system) ||
	    (system.f_type != CGROUP2_SUPER_MAGIC && system.f_type != CGROUP_SUPER_MAGIC))
		return -1;
	return op_steal_fd(&fd);
}

struct op_error *opd_cgroup_open(const char *path, int *ret_fd)
{
	if (!*path)
		return op_error_new(EINVAL, "the cgroup's path is empty; / is the root cgroup");
	*ret_fd = open_cgroup_folder(path);
	if (*ret_fd >= 0)
		return NULL;

	OP_AUTO_FREE char *root = op_proc_cgroup_mount();

	if (!root)
		return op_error_new(ENOENT,
				    "cannot find the cgroup %s: no cgroup2 file system is mounted",
				    path);

	OP_AUTO_FREE char *whole = op_asprintf("%s/%s", root, path + strspn(path, "/"));

	*ret_fd = open_cgroup_folder(whole);
	if (*ret_fd < 0)
		return op_error_new(ENOENT,
				    "there is no cgroup %s; name a folder under %s, or a path as "
				    "/proc/PID/cgroup shows it",
				    path, root);
	return NULL;
}

struct op_error *opd_process_threads(pid_t pid, struct op_u32_vec *ret)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/%d/task", pid);
	OP_AUTO_CLOSEDIR DIR *dir = opendir(path);
	const struct dirent *entry;
	uint64_t tid;

	if (!dir && errno == ENOENT)
		return op_error_new(ESRCH, "there is no process %d", pid);
	if (!dir)
		return op_error_errno("cannot list the threads of process %d", pid);
	ret->count = 0;
	while ((entry = readdir(dir)))
		if (op_parse_u64(entry->d_name, &tid))
			op_vec_push(ret, (uint32_t)tid);
	return NULL;
}
