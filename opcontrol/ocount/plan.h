/* Whom to count, and in which rows. */
#ifndef OCOUNT_PLAN_H
#define OCOUNT_PLAN_H

#include "libop/event/event.h"

enum ocount_target {
	OCOUNT_NO_TARGET,
	OCOUNT_COMMAND, /* a child that has yet to exec, and all that it starts */
	OCOUNT_PROCESSES, /* all their threads, and what those start */
	OCOUNT_THREADS, /* these alone */
	OCOUNT_SYSTEM,
	OCOUNT_CPUS,
};

enum ocount_rows { OCOUNT_TOTAL, OCOUNT_BY_THREAD, OCOUNT_BY_CPU };

struct ocount_plan {
	enum ocount_target target;
	struct op_u32_vec ids; /* processes, threads or CPUs, in order and unique */
	enum ocount_rows rows;
};

static inline bool ocount_counts_cpus(const struct ocount_plan *plan)
{
	return plan->target == OCOUNT_SYSTEM || plan->target == OCOUNT_CPUS;
}

#endif
