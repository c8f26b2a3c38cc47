#include "libprobe/durations.h"

/* Of a duration, from its highest one down: those that choose its bucket. */
enum { SIGNIFICANT_BITS = 8 };

void pr_durations_deinit(struct pr_durations *durations)
{
	op_table_deinit(&durations->buckets);
}

void pr_durations_add(struct pr_durations *durations, uint64_t duration_ns)
{
	int dropped = OP_MAX(64 - __builtin_clzll(duration_ns | 1) - SIGNIFICANT_BITS, 0);
	struct pr_duration_bucket *bucket = op_table_row(
		&durations->buckets, count, { .least_ns = duration_ns >> dropped << dropped });

	bucket->count++;
	bucket->total_ns += duration_ns;
	durations->count++;
	durations->total_ns += duration_ns;
	durations->max_ns = OP_MAX(durations->max_ns, duration_ns);
}

static int compare_buckets(const void *left, const void *right)
{
	const struct pr_duration_bucket *a = left, *b = right;

	return OP_COMPARE(a->least_ns, b->least_ns);
}

/* A bucket stands for the mean of its calls, which is exact if it has one. */
uint64_t pr_durations_percentile(const struct pr_durations *durations, unsigned percent)
{
	OP_AUTO_VEC(struct pr_duration_bucket) sorted = { 0 };
	uint64_t rank = (durations->count * percent + 99) / 100, seen = 0;

	op_for_each (bucket, &durations->buckets)
		op_vec_push(&sorted, *bucket);
	op_vec_sort(&sorted, compare_buckets);
	op_for_each (bucket, &sorted) {
		seen += bucket->count;
		if (seen >= rank && rank < durations->count)
			return bucket->total_ns / bucket->count;
	}
	return durations->max_ns;
}
