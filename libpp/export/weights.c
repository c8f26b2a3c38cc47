#include "libpp/export/export.h"

/* Shares that differ by less than this in all are left as they are. */
#define TOLERANCE 0.01

struct event_sums {
	struct pp_amount total;
	double misplaced; /* samples that lie elsewhere than the periods would have them */
	uint64_t period_so_far, samples_so_far;
};

static double samples_for(const struct event_sums *sums, uint64_t period)
{
	return (double)period * (double)sums->total.samples / (double)sums->total.period;
}

static bool is_uneven(const struct event_sums *sums)
{
	return sums->misplaced > TOLERANCE * (double)sums->total.samples;
}

/* It is the running sum that is rounded, so that the total stays and no error builds up. */
static uint64_t reweigh(struct event_sums *sums, uint64_t period)
{
	uint64_t before = sums->samples_so_far;

	sums->period_so_far += period;
	sums->samples_so_far =
		(uint64_t)OP_MIN(samples_for(sums, sums->period_so_far) + 0.5, 0x1p63);
	return sums->samples_so_far - before;
}

void pp_export_weigh_samples(struct pp_profile *profile, struct op_notifier notifier)
{
	struct op_pack *pack = profile->pack;
	const uint32_t *leaders = profile->event_leaders.items;
	OP_AUTO_FREE struct event_sums *events = op_calloc(pack->events.count, sizeof(*events));
	uint32_t kept = 0;

	op_for_each (count, &pack->counts)
		pp_amount_add(&events[leaders[count->event]].total, pp_amount_of(count));
	op_for_each (count, &pack->counts) {
		struct event_sums *sums = &events[leaders[count->event]];

		if (sums->total.period)
			sums->misplaced += OP_MAX(
				(double)count->samples - samples_for(sums, count->period), 0);
	}
	op_for_each (count, &pack->counts) {
		struct event_sums *sums = &events[leaders[count->event]];

		if (is_uneven(sums))
			count->samples = reweigh(sums, count->period);
		if (count->samples || !is_uneven(sums))
			pack->counts.items[kept++] = *count;
	}
	if (kept < pack->counts.count) {
		pack->counts.count = kept;
		op_table_reindex(&pack->counts, sizeof(struct op_count),
				 offsetof(struct op_count, samples));
	}
	for (uint32_t event = 0; event < pack->events.count; event++)
		if (is_uneven(&events[event]))
			op_notify(notifier, OP_INFO,
				  "the periods of %s vary, so its samples are weighted by them, as "
				  "opreport's percentages are",
				  pack->events.items[event].name);
}
