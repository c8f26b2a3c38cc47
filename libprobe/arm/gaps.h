/*
 * The stretches of time in which hits may have been lost to a full ring. If a call's return and the
 * next call's entry were both lost, the two calls would look like one long one. So no call that
 * overlaps a gap is timed.
 */
#ifndef PR_GAPS_H
#define PR_GAPS_H

#include <stdbool.h>

#include "libop/base/vec.h"

struct pr_gap {
	uint64_t start_ns, end_ns;
};

/* Starts zeroed. */
struct pr_gaps {
	OP_VEC(struct pr_gap) ahead; /* the earliest last, if `is_sorted` */
	bool is_sorted;
	uint64_t latest_end_ns; /* of those that have started */
};

void pr_gaps_deinit(struct pr_gaps *gaps);
void pr_gaps_add(struct pr_gaps *gaps, struct pr_gap gap);
/* Takes the gaps that started before this time into `latest_end_ns`. */
void pr_gaps_advance(struct pr_gaps *gaps, uint64_t time_ns);

#endif
