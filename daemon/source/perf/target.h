/* What is sampled, and how to find it on the running machine. */
#ifndef OPD_SOURCE_PERF_TARGET_H
#define OPD_SOURCE_PERF_TARGET_H

#include <stdbool.h>
#include <sys/types.h>

#include "libop/base/error.h"
#include "libop/base/vec.h"

enum opd_target_kind {
	OPD_TARGET_SYSTEM,
	OPD_TARGET_CGROUP,
	OPD_TARGET_PROCESS, /* one that runs already: all its threads and descendants */
	OPD_TARGET_COMMAND, /* a child that has yet to exec: sampling begins when it does */
};

struct opd_target {
	enum opd_target_kind kind;
	pid_t pid;
	/*
	 * For a command: its CPU time with its children's, set once it has been reaped. May be
	 * NULL.
	 */
	const _Atomic uint64_t *waited_time_ns;
	const char *cgroup; /* a folder of the cgroup2 file system, or a path within it */
};

/* Whether it is a family of tasks, rather than all that runs somewhere. */
static inline bool opd_target_is_tasks(const struct opd_target *target)
{
	return target->kind == OPD_TARGET_PROCESS || target->kind == OPD_TARGET_COMMAND;
}

/* Opens the folder of a cgroup, given as in struct opd_target. */
OP_MUST_CHECK struct op_error *opd_cgroup_open(const char *path, int *ret_fd);

/* Whether the idle task is in it: the machine, or the root cgroup, open as `cgroup_fd`. */
bool opd_target_has_idle_task(const struct opd_target *target, int cgroup_fd);

/* Replaces `ret` with the threads of a process. Fails with ESRCH if there is none. */
OP_MUST_CHECK struct op_error *opd_process_threads(pid_t pid, struct op_u32_vec *ret);
/* These are false for a zombie. */
bool opd_thread_lives(uint32_t tid);
bool opd_process_runs(pid_t pid);

/* These replace `ret` with the tasks of a command or a process: its own first. */
void opd_target_processes(const struct opd_target *target, struct op_u32_vec *ret);
OP_MUST_CHECK struct op_error *opd_target_threads(const struct opd_target *target,
						  struct op_u32_vec *ret);

/*
 * Gives `visit` each of those threads once, and then any that started meanwhile, which sets
 * `ret_grew`. It stops at an error.
 */
OP_MUST_CHECK struct op_error *opd_target_visit(const struct opd_target *target,
						struct op_error *(*visit)(void *context,
									  uint32_t tid),
						void *context, bool *ret_grew);

#endif
