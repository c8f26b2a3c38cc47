#include "libprobe/arm/members.h"

#include <errno.h>

#include "libop/base/proc.h"

enum { PARENT_PLACE = 2, START_PLACE = 20, MAX_GENERATIONS = 4096 };

/* Its pid is 0 if it has gone. */
static struct pr_member look_at(uint64_t pid, uint64_t *ret_parent)
{
	OP_AUTO_FREE char *stat = op_proc_read((int32_t)pid, "stat");
	struct pr_member member = { pid };

	if (!op_proc_stat_number(stat, START_PLACE, &member.start_ticks) ||
	    !op_proc_stat_number(stat, PARENT_PLACE, ret_parent))
		member.pid = *ret_parent = 0;
	return member;
}

static void add(struct pr_members *members, struct pr_member member)
{
	if (member.pid)
		op_table_row(&members->known, start_ticks, member)->start_ticks =
			member.start_ticks;
}

void pr_members_init(struct pr_members *members, const struct opd_target *target)
{
	OP_AUTO_FREE struct op_u32_vec pids = { 0 };
	uint64_t parent;

	*members = (struct pr_members){
		.start_ticks = look_at((uint64_t)getpid(), &parent).start_ticks,
		.cgroups = op_proc_read(target->pid, "cgroup"),
	};
	opd_target_processes(target, &pids);
	op_for_each (pid, &pids)
		add(members, look_at(*pid, &parent));
}

void pr_members_deinit(struct pr_members *members)
{
	free(members->cgroups);
	op_table_deinit(&members->known);
}

static bool descends(const struct pr_members *members, uint64_t pid)
{
	for (int i = 0; pid && pid != (uint64_t)getpid() && i < MAX_GENERATIONS; i++) {
		struct pr_member member = look_at(pid, &pid);
		uint32_t row = op_table_find(&members->known, start_ticks, member);

		if (row != OP_NONE && members->known.items[row].start_ticks == member.start_ticks)
			return true;
	}
	return false;
}

static bool may_be_orphan(const struct pr_members *members, struct pr_member member)
{
	OP_AUTO_FREE char *cgroups = op_proc_read((int32_t)member.pid, "cgroup");

	return !members->are_all_held && member.start_ticks >= members->start_ticks &&
	       !strcmp(cgroups ?: "", members->cgroups ?: "");
}

bool pr_members_have(struct pr_members *members, int32_t tid)
{
	OP_AUTO_FREE char *status = op_proc_read(tid, "status");
	uint64_t pid = 0, tracer_pid = 0, parent;

	op_proc_number(status ?: "", "Tgid", 0, 10, &pid);
	op_proc_number(status ?: "", "TracerPid", 0, 10, &tracer_pid);

	struct pr_member member = look_at(pid, &parent);
	bool belongs = member.pid && (tracer_pid == (uint64_t)getpid() || descends(members, pid) ||
				      may_be_orphan(members, member));

	if (belongs)
		add(members, member);
	else
		errno = opd_thread_lives((uint32_t)tid) ? ECHILD : ESRCH;
	return belongs;
}
