/*
 * The durations of any number of calls, in bounded memory. The count, the total and the longest are
 * exact. For percentiles each power of two is cut into 128 buckets, so one is off by under 0.8%.
 */
#ifndef PR_DURATIONS_H
#define PR_DURATIONS_H

#include "libop/base/table.h"

struct pr_duration_bucket {
	uint64_t least_ns;
	uint64_t count, total_ns;
};

/* Starts zeroed. */
struct pr_durations {
	uint64_t count, total_ns, max_ns;
	OP_TABLE(struct pr_duration_bucket) buckets; /* those in use, of about 7,400 */
};

void pr_durations_deinit(struct pr_durations *durations);
void pr_durations_add(struct pr_durations *durations, uint64_t duration_ns);
/* The shortest duration that so many calls in a hundred do not exceed; 0 if there are no calls. */
uint64_t pr_durations_percentile(const struct pr_durations *durations, unsigned percent);

#endif
