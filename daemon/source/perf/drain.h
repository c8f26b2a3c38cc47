/*
 * The one way to drain rings into a pipeline: take the tracking rings, take the rings of samples,
 * release the records, and give the space back.
 */
#ifndef OPD_SOURCE_PERF_DRAIN_H
#define OPD_SOURCE_PERF_DRAIN_H

#include "daemon/source/perf/percpu.h"

struct opd_drain {
	struct opd_percpu_vec *percpus; /* for their tracking rings */
	struct opd_streams *streams;
	uint32_t tracking_stream;

	/* Is shown the tracking records as they lie in their rings, so in no order. */
	void (*see_tracking)(void *context, struct opd_ring_run run);
	/* The source's own rings. What the first queues stays where it is until the second. */
	void (*take_samples)(void *context);
	void (*give_back_samples)(void *context);
	void *context;
};

/*
 * `time_ns` was read before any ring is. Whatever a record up to that time depends on was written
 * earlier still, and so is seen in this round, on whichever CPU it happened. The last round
 * releases later records too. The pipeline is told if a tracking ring may have overflowed, which
 * the kernel itself says only later.
 */
void opd_drain_round(const struct opd_drain *drain, uint64_t time_ns, bool is_last);

#endif
