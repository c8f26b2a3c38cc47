/*
 * A profile over time: intervals that follow one another without overlap, each with what its
 * groups took. No interval with samples is shorter than their windows, so one may be longer than
 * asked where the load by the second could not be used.
 */
#ifndef PP_QUERY_TIMELINE_H
#define PP_QUERY_TIMELINE_H

#include "libpp/query/states.h"

struct pp_interval {
	struct op_span span;
	uint64_t on_ns; /* how much of it was sampled; 0 with no samples: sampling was off */
	uint32_t event;
	uint32_t first_part, part_count; /* the largest first */
	struct pp_amount amount;
	struct pp_states states; /* of the periods; all are on a CPU unless waits are shown */
	uint64_t unwritten; /* samples that were taken, and that the disk did not take */
};

struct pp_interval_part {
	uint32_t interval, group;

	struct pp_amount amount;
};

struct pp_timeline {
	OP_VEC(struct pp_interval) intervals; /* by event, then in order of time */
	OP_TABLE(struct pp_interval_part) parts;
};

/* A round length that gives about a screenful of intervals. It reads no counts. */
OP_MUST_CHECK struct op_error *pp_timeline_choose_interval(const struct pp_spec *spec,
							   const struct pp_options *options,
							   uint64_t *ret_ns);

/* The `window_ns` to load with. */
uint64_t pp_timeline_window_ns(uint64_t interval_ns);

/* The profile was loaded with that, with the interval as its `step_ns`, and with PP_MERGE_TASKS. */
struct pp_timeline *pp_timeline_create(const struct pp_profile *profile, uint64_t interval_ns);
void pp_timeline_destroy(struct pp_timeline *timeline);
OP_DEFINE_AUTO(pp_timeline)

/* Events for each second of sampling. */
double pp_interval_rate(const struct pp_interval *interval, struct pp_amount amount);

#endif
