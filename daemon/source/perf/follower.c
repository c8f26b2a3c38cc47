#include "daemon/source/perf/follower.h"

#include "daemon/source/perf/unsampled.h"
#include "libop/base/clock.h"

#define MEASURE_INTERVAL_NS (50 * OP_MILLISECOND)

struct opd_follower {
	struct opd_pipeline *pipeline;
	struct opd_family family;
	struct opd_exit_totals totals;
	struct opd_unsampled *unsampled;
	uint64_t next_measure_ns;
	bool has_measured; /* for this round */
	bool has_stopped;
};

static bool admit(void *context, const struct opd_record *record)
{
	struct opd_follower *follower = context;

	if (!opd_family_admit(&follower->family, record))
		return false;
	opd_unsampled_follow(follower->unsampled, record);
	return true;
}

struct opd_follower *opd_follower_create(const struct opd_attachment *attachment,
					 struct opd_pipeline *pipeline)
{
	struct opd_follower *follower = op_new(struct opd_follower);
	bool follows_tasks = !attachment->plan.watches_cpus;

	follower->pipeline = pipeline;
	follower->family = (struct opd_family){
		.host = opd_pipeline_host(pipeline),
		.target = attachment->target,
		.trusts_samples = follows_tasks || attachment->has_filter,
		.trusts_tracking = follows_tasks,
	};
	follower->unsampled = opd_unsampled_create(&(struct opd_unsampled_options){
		&follower->family, attachment->events, pipeline, &attachment->plan });
	if (follows_tasks)
		opd_exit_totals_init(&follower->totals, attachment->door, &attachment->target,
				     attachment->events, attachment->epoll_fd);
	opd_pipeline_set_gate(pipeline, (struct opd_gate){ admit, follower });
	return follower;
}

void opd_follower_destroy(struct opd_follower *follower)
{
	if (!follower)
		return;
	opd_pipeline_set_gate(follower->pipeline, (struct opd_gate){ 0 });
	opd_exit_totals_deinit(&follower->totals);
	opd_family_deinit(&follower->family);
	opd_unsampled_destroy(follower->unsampled);
	free(follower);
}

void opd_follower_start(struct opd_follower *follower)
{
	opd_family_start(&follower->family);
	if (follower->family.target.kind != OPD_TARGET_PROCESS)
		return;
	for (const struct opd_member *member = follower->family.members; member;
	     member = member->hh.next)
		opd_pipeline_scan(follower->pipeline, member->pid);
}

/*
 * Clocks, then totals, then the round: so a process that is seen to have gone has all its totals
 * in, and whatever is measured has all its samples in.
 */
void opd_follower_begin_round(struct opd_follower *follower, bool settles)
{
	uint64_t now_ns = op_clock_ns(CLOCK_MONOTONIC);

	follower->has_measured = settles || now_ns >= follower->next_measure_ns;
	if (follower->has_measured) {
		opd_family_measure(&follower->family, settles);
		follower->next_measure_ns = now_ns + MEASURE_INTERVAL_NS;
	}
	opd_exit_totals_take(&follower->totals);
}

static void finish(struct opd_follower *follower)
{
	const struct opd_target *target = &follower->family.target;
	OP_AUTO_FREE char *survivors = opd_family_describe_survivors(&follower->family);

	if (survivors)
		opd_pipeline_note(follower->pipeline, survivors);
	else if (target->kind == OPD_TARGET_COMMAND && !opd_process_runs(target->pid))
		opd_exit_totals_take_command(&follower->totals, target->pid);
}

void opd_follower_end_round(struct opd_follower *follower)
{
	if (follower->has_stopped)
		finish(follower);
	op_for_each (total, &follower->totals.taken)
		opd_unsampled_exit(follower->unsampled, total);
	follower->totals.taken.count = 0;
	if (!follower->has_measured)
		return;
	opd_unsampled_charge(follower->unsampled);
	opd_family_drop_gone(&follower->family);
}

void opd_follower_settle(struct opd_follower *follower, const struct opd_losses *losses)
{
	opd_unsampled_settle(follower->unsampled, losses->lost);
}

void opd_follower_stop(struct opd_follower *follower)
{
	follower->has_stopped = true;
}
