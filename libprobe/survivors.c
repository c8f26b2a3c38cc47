#include "libprobe/survivors.h"

#include "daemon/source/perf/target.h"
#include "libop/base/buf.h"
#include "libop/base/proc.h"

enum { MAX_NAMED = 3 };

void pr_survivors_deinit(struct pr_survivors *survivors)
{
	op_table_deinit(&survivors->pids);
}

void pr_survivors_add(struct pr_survivors *survivors, int32_t pid)
{
	op_table_row(&survivors->pids, open, { .pid = pid })->open++;
}

void pr_survivors_take_record(struct pr_survivors *survivors, const struct opd_record *record)
{
	if (record->pid <= 0 || record->pid != record->tid)
		return;
	if (record->type == PERF_RECORD_FORK)
		pr_survivors_add(survivors, record->pid);
	else if (record->type == PERF_RECORD_EXIT)
		op_table_row(&survivors->pids, open, { .pid = record->pid })->open--;
}

void pr_survivors_warn(const struct pr_survivors *survivors, const char *target,
		       struct op_notifier notifier)
{
	OP_AUTO_BUF names = { 0 };
	size_t count = 0;

	op_for_each (each, &survivors->pids) {
		if (each->open <= 0 || !opd_process_runs(each->pid) || ++count > MAX_NAMED)
			continue;

		OP_AUTO_FREE char *name = op_proc_read(each->pid, "comm");

		op_buf_printf(&names, "%s%s (pid %d)", count > 1 ? ", " : "", name ?: "a process",
			      each->pid);
	}
	if (count > MAX_NAMED)
		op_buf_printf(&names, " and %zu more", count - MAX_NAMED);
	if (count)
		op_notify(notifier, OP_WARNING,
			  "%s outlived the %s, and tracing has ended; to follow a program that "
			  "detaches, give its --pid or --cgroup",
			  op_buf_text(&names), target);
}
