/*
 * Holds the samples of a family against what it was measured to use.
 *
 * An event that follows tasks gives each new one a whole period to run before its first sample, and
 * forgets the unfinished one at its exit. A plain user's timer also skips the kernel, and programs
 * that change their privileges. What no sample stands for is counted as the image [unsampled] of
 * the application that used it, in whole periods, so that shares stay true. It is found in three
 * ways, each of which adds only what the others have not:
 *
 *	a thread's total at its exit, less its samples		any event
 *	a living process's clock, less its samples		timers
 *	the clock of the whole family, less all of the above	timers
 *
 * The last is mostly the end of each exit, which comes after the events have been removed; so it is
 * shared among applications by how many of their processes ended.
 *
 * Events that watch whole CPUs have none of these gaps. For them a shortfall against the family's
 * clock is only tallied, as samples that were missed.
 */
#ifndef OPD_SOURCE_PERF_UNSAMPLED_H
#define OPD_SOURCE_PERF_UNSAMPLED_H

#include "daemon/source/perf/family.h"
#include "daemon/source/perf/plan.h"
#include "daemon/source/perf/totals.h"

struct opd_unsampled_options {
	struct opd_family *family; /* these three outlive it */
	const struct op_event_list *events;
	struct opd_pipeline *pipeline;
	const struct opd_plan *plan; /* whose streams have been declared */
};

struct opd_unsampled;

/* It takes the family's `member_leaves`. Destroy it after the family. */
struct opd_unsampled *opd_unsampled_create(const struct opd_unsampled_options *options);
void opd_unsampled_destroy(struct opd_unsampled *unsampled);

/* Each record that the family has admitted. */
void opd_unsampled_follow(struct opd_unsampled *unsampled, const struct opd_record *record);
/* A thread's total, once all its samples have been followed. */
void opd_unsampled_exit(struct opd_unsampled *unsampled, const struct opd_exit_total *total);
/* After a round, and its totals: counts what the members are owed. */
void opd_unsampled_charge(struct opd_unsampled *unsampled);
/*
 * Once the members that have gone are dropped: sees to the rest of the family's time. `lost` has,
 * by event, the samples since the start that the account has as lost or missed.
 */
void opd_unsampled_settle(struct opd_unsampled *unsampled, const uint64_t lost[OP_MAX_EVENTS]);

#endif
