/*
 * Open counters, and their sums since they were last read. Where events outnumber the CPU's
 * counters the kernel takes turns, and each count is scaled up by the time that it was off.
 */
#ifndef OCOUNT_COUNTERS_H
#define OCOUNT_COUNTERS_H

#include "opcontrol/ocount/plan.h"

struct ocount_row {
	const struct op_event *event;
	uint32_t id; /* the thread or CPU; 0 in a total */
	uint64_t count;
	uint64_t enabled_ns, running_ns; /* their ratio is the share of time counted */
};

struct ocount_reading {
	OP_VEC(struct ocount_row) rows; /* by event, then by id */
	uint64_t active_ns; /* how long the tasks ran, or the CPUs were watched */
	bool scaled;
};

struct ocount_counters;

/* The arguments outlive the counters. These count from the command's exec, or else from now. */
OP_MUST_CHECK struct op_error *ocount_counters_create(const struct ocount_plan *plan,
						      const struct op_event_list *events,
						      struct ocount_counters **ret);
void ocount_counters_destroy(struct ocount_counters *counters);
OP_DEFINE_AUTO(ocount_counters)

/* Fills in a zeroed reading, whose rows the caller frees. */
OP_MUST_CHECK struct op_error *ocount_counters_read(struct ocount_counters *counters,
						    struct ocount_reading *ret);

#endif
