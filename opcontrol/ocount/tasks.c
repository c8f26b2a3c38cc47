#include "opcontrol/ocount/tasks.h"

#include <errno.h>

#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/base/sort.h"
#include "libop/base/text.h"

void ocount_sort_ids(struct op_u32_vec *ids)
{
	size_t count = 0;

	op_vec_sort(ids, op_compare_u32);
	op_for_each (id, ids)
		if (!count || ids->items[count - 1] != *id)
			ids->items[count++] = *id;
	ids->count = count;
}

static bool thread_lives(uint32_t tid)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/%u/task/%u/stat", tid, tid);
	OP_AUTO_BUF stat = { 0 };
	OP_AUTO(op_error) *error = op_file_read(AT_FDCWD, path, BUFSIZ, &stat);
	/* The name before the state may hold anything. */
	const char *name_end = error ? NULL : strrchr(op_buf_text(&stat), ')');

	return name_end && !op_starts_with(name_end, ") Z") && !op_starts_with(name_end, ") X");
}

/* Appends at most `most`. A process outlives its main thread, if that ends first. */
static size_t list_living(enum ocount_target target, uint32_t id, size_t most,
			  struct op_u32_vec *ret)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/%u/task", id);
	OP_AUTO_STRINGS names = { 0 };
	size_t found = 0;

	if (target == OCOUNT_PROCESSES)
		op_error_destroy(op_list_dir(AT_FDCWD, path, &names));
	else
		op_vec_push(&names, op_asprintf("%u", id));
	op_for_each (name, &names) {
		uint64_t tid;

		if (found < most && op_parse_u64(*name, &tid) && thread_lives((uint32_t)tid)) {
			op_vec_push(ret, (uint32_t)tid);
			found++;
		}
	}
	return found;
}

/* One that is another user's cannot be counted, and should not keep the rest from it. */
static void list_descendants(uint32_t pid, struct op_u32_vec *ret)
{
	OP_AUTO_FREE struct op_u32_vec family = { 0 };

	op_proc_list_family((int32_t)pid, &family);
	for (size_t i = 1; i < family.count; i++) {
		OP_AUTO_CLOSE int root_fd = op_proc_open_root((int32_t)family.items[i]);

		if (root_fd >= 0 || errno != EACCES)
			list_living(OCOUNT_PROCESSES, family.items[i], SIZE_MAX, ret);
	}
}

struct op_error *ocount_list_threads(const struct ocount_plan *plan, struct op_u32_vec *ret)
{
	if (ocount_counts_cpus(plan))
		return NULL;
	op_for_each (id, &plan->ids) {
		if (plan->target == OCOUNT_COMMAND)
			op_vec_push(ret, *id);
		else if (!list_living(plan->target, *id, SIZE_MAX, ret))
			return op_error_new(ESRCH, "there is no %s %u",
					    plan->target == OCOUNT_THREADS ? "thread" : "process",
					    *id);
		if (plan->target == OCOUNT_PROCESSES)
			list_descendants(*id, ret);
	}
	ocount_sort_ids(ret);
	return NULL;
}

bool ocount_tasks_ended(const struct ocount_plan *plan)
{
	OP_AUTO_FREE struct op_u32_vec living = { 0 };

	if (plan->target != OCOUNT_PROCESSES && plan->target != OCOUNT_THREADS)
		return false;
	op_for_each (id, &plan->ids)
		if (list_living(plan->target, *id, 1, &living))
			return false;
	return true;
}
