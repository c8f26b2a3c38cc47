/* The tasks that a plan names, as /proc shows them. */
#ifndef OCOUNT_TASKS_H
#define OCOUNT_TASKS_H

#include "opcontrol/ocount/plan.h"

/* Sorts, and drops repeats. */
void ocount_sort_ids(struct op_u32_vec *ids);

/* The threads to count, in order: none for CPUs. A task that is not there is an error. */
OP_MUST_CHECK struct op_error *ocount_list_threads(const struct ocount_plan *plan,
						   struct op_u32_vec *ret);

/* Whether the plan names processes or threads, and all of them have ended. */
bool ocount_tasks_ended(const struct ocount_plan *plan);

#endif
