/*
 * The live source: perf events and their rings on every CPU, drained into a recorder, which it
 * flushes on time. It follows CPUs that go and come back. Its owner polls one descriptor.
 */
#ifndef OPD_SOURCE_PERF_SAMPLER_H
#define OPD_SOURCE_PERF_SAMPLER_H

#include "daemon/source/perf/options.h"

struct opd_sampler;

/* Opens the events, paused. A refusal names the event or the privilege, and the way out. */
OP_MUST_CHECK struct op_error *opd_sampler_create(const struct opd_sampler_options *options,
						  struct opd_sampler **ret);
void opd_sampler_destroy(struct opd_sampler *sampler);
OP_DEFINE_AUTO(opd_sampler)

OP_MUST_CHECK struct op_error *opd_sampler_start(struct opd_sampler *sampler);
/* Pauses, and flushes. */
void opd_sampler_stop(struct opd_sampler *sampler);
/* Drains the rings, and queues a flush of every sample taken so far. */
void opd_sampler_flush(struct opd_sampler *sampler);

/* Whether its events are on whole CPUs, where no exec can make the kernel drop them. */
bool opd_sampler_watches_cpus(const struct opd_sampler *sampler);

/* Readable when opd_sampler_work() has something to do. */
int opd_sampler_fd(const struct opd_sampler *sampler);
/* Does not block, and may be called at any time. */
void opd_sampler_work(struct opd_sampler *sampler);

#endif
