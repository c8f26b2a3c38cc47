/*
 * Whether a process belongs to a command or to a running process, as the privileged half can tell
 * without believing the worker. One that does stays known, even once it is an orphan.
 */
#ifndef PR_MEMBERS_H
#define PR_MEMBERS_H

#include "daemon/source/perf/target.h"
#include "libop/base/table.h"

struct pr_member {
	uint64_t pid, start_ticks;
};

struct pr_members {
	/*
	 * Unless ptrace holds every descendant, nothing shows whose an orphan was. Any process then
	 * passes that began after we did, in the target's cgroup.
	 */
	bool are_all_held;
	uint64_t start_ticks; /* ours */
	char *cgroups; /* the target's */
	OP_TABLE(struct pr_member) known;
};

void pr_members_init(struct pr_members *members, const struct opd_target *target);
void pr_members_deinit(struct pr_members *members);

/* For a process or a thread. If not, errno is ECHILD for a stranger, and ESRCH if it has gone. */
bool pr_members_have(struct pr_members *members, int32_t tid);

#endif
