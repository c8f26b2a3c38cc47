#include "libprobe/arm/gaps.h"

void pr_gaps_deinit(struct pr_gaps *gaps)
{
	op_vec_deinit(&gaps->ahead);
}

void pr_gaps_add(struct pr_gaps *gaps, struct pr_gap gap)
{
	op_vec_push(&gaps->ahead, gap);
	gaps->is_sorted = false;
}

static int compare_latest_first(const void *left, const void *right)
{
	const struct pr_gap *a = left, *b = right;

	return OP_COMPARE(b->start_ns, a->start_ns);
}

void pr_gaps_advance(struct pr_gaps *gaps, uint64_t time_ns)
{
	if (!gaps->is_sorted)
		op_vec_sort(&gaps->ahead, compare_latest_first);
	gaps->is_sorted = true;
	while (gaps->ahead.count && gaps->ahead.items[gaps->ahead.count - 1].start_ns < time_ns) {
		struct pr_gap gap = gaps->ahead.items[--gaps->ahead.count];

		gaps->latest_end_ns = OP_MAX(gaps->latest_end_ns, gap.end_ns);
	}
}
