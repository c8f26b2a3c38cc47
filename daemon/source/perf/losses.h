/*
 * What only the counters know: samples lost to a full ring, the share of its time for which an
 * event had a counter, and samples that were due but that the kernel neither took nor reported.
 */
#ifndef OPD_SOURCE_PERF_LOSSES_H
#define OPD_SOURCE_PERF_LOSSES_H

#include "daemon/source/perf/percpu.h"

/* One event on one CPU, since the last account. */
struct opd_stretch {
	struct opd_totals counted;
	uint64_t taken;
	uint64_t taken_idle; /* of those, in the idle task or outside our PID namespace */
	uint64_t idle_ns; /* for a clock that runs on while the CPU is idle or stolen */
	uint64_t counters; /* each may stand part of the way through a period */
};

/* Samples missed beyond doubt: 0 where the shortfall is small, or cannot be known. */
uint64_t opd_stretch_missed(const struct opd_stretch *stretch, const struct perf_event_attr *attr);

struct opd_losses {
	const struct opd_host *host;
	struct opd_target target;
	struct opd_skips *skips; /* or NULL */
	bool follows_tasks;
	bool samples_idle; /* its timers run in the idle task too, until they are throttled */
	bool counts_losses; /* the kernel has PERF_FORMAT_LOST */
	uint64_t tasks; /* that have had counters since the last account */
	uint64_t exits; /* among them */
	uint64_t lost[OP_MAX_EVENTS]; /* samples, lost, skipped or missed, since the start */
};

/* Call it before sampling is enabled, so that the pause is not taken for idle time. */
void opd_losses_resume(const struct opd_losses *losses, struct opd_percpu_vec *percpus);
/* Adds to the account all that the counters have done since the last time. */
void opd_losses_settle(struct opd_losses *losses, struct opd_percpu *percpus, size_t percpu_count,
		       struct opd_streams *streams);

#endif
