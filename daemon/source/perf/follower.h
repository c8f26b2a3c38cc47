/*
 * The sampler's part for a command or a process: it keeps strangers' records from the pipeline, and
 * has the family's time measured around the rounds.
 */
#ifndef OPD_SOURCE_PERF_FOLLOWER_H
#define OPD_SOURCE_PERF_FOLLOWER_H

#include "daemon/source/perf/attach.h"
#include "daemon/source/perf/losses.h"

struct opd_follower;

/* The attachment is open, its streams are declared, and it outlives the follower. */
struct opd_follower *opd_follower_create(const struct opd_attachment *attachment,
					 struct opd_pipeline *pipeline);
void opd_follower_destroy(struct opd_follower *follower);

/* Call it after the tracking events are enabled, and before the sampling ones are. */
void opd_follower_start(struct opd_follower *follower);
/* These stand around a round. `settles` says that opd_follower_settle() may come next. */
void opd_follower_begin_round(struct opd_follower *follower, bool settles);
void opd_follower_end_round(struct opd_follower *follower);
/* After the losses have been settled. */
void opd_follower_settle(struct opd_follower *follower, const struct opd_losses *losses);
/* Once sampling is off, and before the last round. */
void opd_follower_stop(struct opd_follower *follower);

#endif
