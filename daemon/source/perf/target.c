#include "daemon/source/perf/target.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/base/table.h"
#include "libop/base/text.h"

/* A thread is missed only if, this many times over, it was started by one not yet visited. */
#define MAX_PASSES 4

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

bool opd_target_has_idle_task(const struct opd_target *target, int cgroup_fd)
{
	/* Only the root has no type; in the first version, only the root has a release agent. */
	return target->kind == OPD_TARGET_SYSTEM ||
	       (target->kind == OPD_TARGET_CGROUP &&
		(!faccessat(cgroup_fd, "release_agent", F_OK, 0) ||
		 (!faccessat(cgroup_fd, "cgroup.controllers", F_OK, 0) &&
		  faccessat(cgroup_fd, "cgroup.type", F_OK, 0))));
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

bool opd_thread_lives(uint32_t tid)
{
	OP_AUTO_FREE char *name = op_asprintf("task/%u/stat", tid);
	OP_AUTO_FREE char *stat = op_proc_read((int32_t)tid, name);
	/* The name before the state may hold anything. */
	const char *name_end = stat ? strrchr(stat, ')') : NULL;

	return name_end && !op_starts_with(name_end, ") Z") && !op_starts_with(name_end, ") X");
}

bool opd_process_runs(pid_t pid)
{
	OP_AUTO_FREE struct op_u32_vec tids = { 0 };

	op_error_destroy(opd_process_threads(pid, &tids));
	op_for_each (tid, &tids)
		if (opd_thread_lives(*tid))
			return true;
	return false;
}

void opd_target_processes(const struct opd_target *target, struct op_u32_vec *ret)
{
	ret->count = 0;
	if (target->kind == OPD_TARGET_PROCESS)
		op_proc_list_family(target->pid, ret);
	else
		op_vec_push(ret, (uint32_t)target->pid);
}

struct op_error *opd_target_threads(const struct opd_target *target, struct op_u32_vec *ret)
{
	OP_AUTO_FREE struct op_u32_vec pids = { 0 };
	OP_AUTO_FREE struct op_u32_vec tids = { 0 };

	if (target->kind == OPD_TARGET_COMMAND) {
		opd_target_processes(target, ret);
		return NULL;
	}
	OP_TRY(opd_process_threads(target->pid, ret));
	opd_target_processes(target, &pids);
	for (size_t i = 1; i < pids.count; i++) {
		tids.count = 0;
		op_error_destroy(opd_process_threads((pid_t)pids.items[i], &tids));
		op_for_each (tid, &tids)
			op_vec_push(ret, *tid);
	}
	return NULL;
}

struct op_error *opd_target_visit(const struct opd_target *target,
				  struct op_error *(*visit)(void *context, uint32_t tid),
				  void *context, bool *ret_grew)
{
	OP_AUTO_TABLE(uint32_t) seen = { 0 };
	OP_AUTO_FREE struct op_u32_vec threads = { 0 };
	size_t first_count = 0, count_before = SIZE_MAX;

	for (int pass = 0; pass < MAX_PASSES && seen.count != count_before; pass++) {
		OP_TRY(opd_target_threads(target, &threads));
		count_before = seen.count;
		op_for_each (tid, &threads)
			if (op_set_id(&seen, *tid) >= count_before)
				OP_TRY(visit(context, *tid));
		first_count = pass ? first_count : seen.count;
	}
	*ret_grew = seen.count > first_count;
	return NULL;
}
