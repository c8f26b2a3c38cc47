#include "daemon/source/perf/drain.h"

#include <limits.h>

/* A mapping with the longest path, after the LOST record that the kernel may put first. */
#define LARGEST_RECORD (PATH_MAX + 256)

static bool is_full(const struct opd_ring *ring, size_t used)
{
	return used && used + LARGEST_RECORD > ring->size;
}

/*
 * The time of the last record before which every other found room: a long one may have been
 * refused where short ones still fitted. Each ends in its time, as no later field is asked for.
 */
static uint64_t last_sure_time(const struct opd_ring *ring)
{
	uint64_t time_ns = 0;
	size_t used = 0;

	for (size_t i = 0; i < OPD_RING_RUNS; i++) {
		struct opd_ring_run run = ring->runs[i];

		while (!is_full(ring, used)) {
			const struct perf_event_header *header = opd_ring_run_next(&run);

			if (!header)
				break;
			memcpy(&time_ns, run.bytes - sizeof(time_ns), sizeof(time_ns));
			used += header->size;
		}
	}
	return time_ns;
}

static void take_tracking(const struct opd_drain *drain, struct opd_ring *ring, uint64_t time_ns)
{
	size_t size = opd_ring_take(ring);

	for (const struct opd_ring_run *run = ring->runs; run < ring->runs + OPD_RING_RUNS; run++) {
		if (!run->size)
			continue;
		opd_streams_queue(drain->streams, drain->tracking_stream, run->bytes, run->size);
		drain->see_tracking(drain->context, *run);
	}
	if (is_full(ring, size))
		opd_pipeline_distrust(drain->streams->pipeline,
				      OP_MIN(last_sure_time(ring), time_ns));
}

void opd_drain_round(const struct opd_drain *drain, uint64_t time_ns, bool is_last)
{
	struct opd_pipeline *pipeline = drain->streams->pipeline;

	op_for_each (percpu, drain->percpus)
		take_tracking(drain, &percpu->rings[OPD_RING_TRACKING], time_ns);
	drain->take_samples(drain->context);
	opd_pipeline_release(pipeline, is_last ? UINT64_MAX : time_ns);
	drain->give_back_samples(drain->context);
	op_for_each (percpu, drain->percpus) {
		struct opd_ring *ring = &percpu->rings[OPD_RING_TRACKING];

		if (is_full(ring, opd_ring_give_back(ring)))
			opd_pipeline_distrust(pipeline, time_ns);
	}
}
