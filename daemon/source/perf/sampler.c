#include "daemon/source/perf/sampler.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include "daemon/frames/native/regs.h"
#include "daemon/source/perf/drain.h"
#include "daemon/source/perf/follower.h"
#include "daemon/source/perf/grant.h"
#include "daemon/source/perf/readers.h"
#include "daemon/source/perf/waits.h"
#include "libop/base/clock.h"
#include "libop/event/cpu.h"
#include "libop/event/open.h"
#include "libop/event/waits.h"

#define LAZY_ROUND_NS (250 * OP_MILLISECOND)
/* Rounds are brisk for this long after a process or a mapping has come or gone. */
#define BRISK_SPAN_NS OP_SECOND
#define CPU_CHECK_NS (500 * OP_MILLISECOND)
#define DEFAULT_MAX_CALLCHAIN 127
#define MAX_SETTLING_ROUNDS 3

struct opd_sampler {
	struct opd_sampler_options options;
	struct opd_pipeline *pipeline;
	struct opd_streams streams;
	struct opd_attachment open;
	struct opd_features features;
	struct opd_losses losses;
	struct opd_follower *follower; /* for a command or a process; else NULL */
	struct opd_prompt *prompt; /* NULL unless the plan provides for readers */
	struct opd_readers *readers; /* NULL until a process needs them */
	struct opd_waits *waits; /* NULL without off-cpu */
	size_t possible_cpu_count; /* 0 if it is not known */
	int timer_fd;
	bool running, has_run;
	bool had_flood; /* of tracking records, in this round */
	uint64_t due_ns; /* of the next round */
	uint64_t round_time_ns; /* of the last round */
	uint64_t change_time_ns; /* of the last round that had tracking records */
	uint64_t first_interval_ns; /* from a start to the flush after it */
	uint64_t next_flush_ns, next_cpu_check_ns;
	uint64_t window_end_ns; /* kept only with waits, which are split there */
};

/* How FORK and EXIT records begin. */
struct task_record {
	struct perf_event_header header;
	uint32_t pid, parent_pid, tid;
};

static uint64_t now_ns(void)
{
	return op_clock_ns(CLOCK_MONOTONIC);
}

static uint32_t tracking_stream(const struct opd_sampler *sampler)
{
	return sampler->open.plan.specs.items[0].stream;
}

static enum opd_ring_kind main_ring(const struct opd_sampler *sampler)
{
	return sampler->options.stack_depth ? OPD_RING_STACKS : OPD_RING_FLAT;
}

static void declare_ids(struct opd_sampler *sampler, const struct opd_percpu *percpu)
{
	op_for_each (counter, &percpu->counters)
		if (counter->spec->event != OP_NONE)
			opd_streams_add_id(&sampler->streams, counter->spec->stream, counter->id);
	if (percpu->notes_spec)
		opd_streams_add_id(&sampler->streams, percpu->notes_spec->stream, percpu->notes_id);
}

static void declare_streams(struct opd_sampler *sampler)
{
	const struct op_event_list *list = sampler->options.events;

	op_for_each (spec, &sampler->open.plan.specs) {
		struct op_event_info event;
		struct opd_stream_options stream = {
			.attr = &spec->attr,
			.sheds_stacks = spec->is_twin,
			.counts_own_losses = sampler->losses.counts_losses,
		};

		if (spec->event != OP_NONE) {
			event = list->events.items[spec->event].info;
			event.flags |= op_wait_event_find(list) ? OP_EVENT_BESIDE_WAITS : 0;
			stream.event = &event;
		}
		spec->stream = opd_streams_add(&sampler->streams, &stream);
		spec->pipeline_event = sampler->streams.all.items[spec->stream].event;
	}
	op_for_each (percpu, &sampler->open.percpus)
		declare_ids(sampler, percpu);
}

static struct op_error *attach(struct opd_sampler *sampler, const struct opd_machine *machine)
{
	struct opd_plan *plan = &sampler->open.plan;

	opd_plan_deinit(plan);
	opd_plan_init(plan, &sampler->options, machine);

	size_t wanted = plan->ring_sizes[main_ring(sampler)];

	OP_TRY(opd_attach_all(&sampler->open));
	op_notify(sampler->options.notifier, OP_DEBUG,
		  "events %s; rings on each of %zu CPUs: %zu KiB for samples (%zu wanted), %zu for "
		  "processes",
		  plan->watches_cpus ? "watch whole CPUs" : "follow tasks",
		  sampler->open.percpus.count, plan->ring_sizes[main_ring(sampler)] >> 10,
		  wanted >> 10, plan->ring_sizes[OPD_RING_TRACKING] >> 10);
	return NULL;
}

static struct op_error *attach_to_family(struct opd_sampler *sampler, struct opd_machine machine)
{
	machine.may_watch_cpus = sampler->options.grant->may_watch_cpus;

	OP_AUTO(op_error) *error = attach(sampler, &machine);

	if (!error || !machine.may_watch_cpus)
		return op_steal(error);
	op_notify(sampler->options.notifier, OP_DEBUG, "%s", error->message);
	machine.may_watch_cpus = false;
	return attach(sampler, &machine);
}

static struct op_error *open_events(struct opd_sampler *sampler)
{
	long max_callchain = op_perf_setting("max_stack", DEFAULT_MAX_CALLCHAIN);
	bool is_family = opd_target_is_tasks(&sampler->options.target);
	struct opd_machine machine = {
		.features = sampler->options.grant->features,
		.cpu_count = (size_t)sysconf(_SC_NPROCESSORS_ONLN),
		.page_size = (size_t)sysconf(_SC_PAGESIZE),
		.max_callchain = (uint16_t)OP_MIN(max_callchain, OPD_MAX_STACK_DEPTH),
		.regs_mask = opd_unwind_regs_mask(),
		.extended_regs_mask = sampler->options.grant->extended_regs_mask,
		.has_bpf = sampler->options.grant->bpf,
		.has_priority = getpriority(PRIO_PROCESS, 0) < 0,
		.may_have_readers = !sampler->options.grant->bpf,
		.knows_idle_routines = sampler->options.grant->has_idle_task &&
				       opd_pipeline_find_idle_routines(sampler->pipeline),
	};

	OP_TRY(is_family ? attach_to_family(sampler, machine) : attach(sampler, &machine));
	sampler->features = machine.features;
	if (sampler->open.plan.has_prompt_twins)
		sampler->prompt = opd_pipeline_prompt(sampler->pipeline);
	if (machine.has_bpf) {
		sampler->streams.lost_notes =
			opd_bpf_source_lost_notes(sampler->options.grant->bpf);
		sampler->streams.lost_notes_seen = *sampler->streams.lost_notes;
	}
	sampler->losses = (struct opd_losses){
		.host = opd_pipeline_host(sampler->pipeline),
		.target = sampler->options.target,
		.skips = sampler->options.grant->skips,
		.follows_tasks = !sampler->open.plan.watches_cpus,
		.samples_idle = machine.knows_idle_routines,
		.counts_losses = machine.features.lost_count,
		.tasks = sampler->open.task_count,
	};
	if (sampler->losses.skips)
		opd_skips_expect(sampler->losses.skips, &sampler->open.plan,
				 sampler->options.grant->has_idle_task);
	declare_streams(sampler);
	if (is_family)
		sampler->follower = opd_follower_create(&sampler->open, sampler->pipeline);
	return NULL;
}

static struct op_error *open_waits(struct opd_sampler *sampler)
{
	struct opd_waits_options options = { &sampler->options,
					     op_wait_event_find(sampler->options.events),
					     sampler->open.epoll_fd };

	return options.event ? sampler->options.create_waits(&options, &sampler->waits) : NULL;
}

struct op_error *opd_sampler_create(const struct opd_sampler_options *options,
				    struct opd_sampler **ret)
{
	OP_AUTO(opd_sampler) *sampler = op_new(struct opd_sampler);
	struct epoll_event readable = { .events = EPOLLIN };

	sampler->options = *options;
	sampler->possible_cpu_count = op_cpu_count_possible();
	sampler->first_interval_ns =
		options->flush_interval_ns ?: OPD_SHORT_FLUSH_INTERVAL_S * OP_SECOND;
	if (!options->flush_interval_ns)
		sampler->options.flush_interval_ns = OPD_DEFAULT_FLUSH_INTERVAL_S * OP_SECOND;
	sampler->pipeline = opd_recorder_pipeline(options->recorder);
	opd_pipeline_set_cgroup(sampler->pipeline, options->grant->cgroup_path);
	opd_streams_init(&sampler->streams, sampler->pipeline);
	sampler->open = (struct opd_attachment){
		.target = options->target,
		.door = options->door,
		.has_filter = options->grant->filter,
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.events = options->events,
	};
	sampler->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (!opd_wakeup_init(&sampler->open.wakeup, sampler->open.epoll_fd) ||
	    sampler->timer_fd < 0 ||
	    epoll_ctl(sampler->open.epoll_fd, EPOLL_CTL_ADD, sampler->timer_fd, &readable))
		return op_error_errno("cannot set up the sampler's timer");
	OP_TRY(open_events(sampler));
	OP_TRY(open_waits(sampler));
	*ret = op_steal(sampler);
	return NULL;
}

void opd_sampler_destroy(struct opd_sampler *sampler)
{
	if (!sampler)
		return;
	if (sampler->waits)
		sampler->waits->destroy(sampler->waits);
	opd_readers_destroy(sampler->readers);
	opd_follower_destroy(sampler->follower);
	opd_detach_all(&sampler->open);
	opd_plan_deinit(&sampler->open.plan);
	opd_streams_deinit(&sampler->streams);
	op_cleanup_close(&sampler->open.wakeup.fd);
	op_cleanup_close(&sampler->open.epoll_fd);
	op_cleanup_close(&sampler->timer_fd);
	free(sampler);
}

static void see_tracking(void *context, struct opd_ring_run run)
{
	struct opd_sampler *sampler = context;
	const struct perf_event_header *header;

	sampler->change_time_ns = sampler->round_time_ns;
	sampler->had_flood |= run.size > sampler->open.plan.ring_sizes[OPD_RING_TRACKING] / 8;
	while (!sampler->open.plan.watches_cpus && (header = opd_ring_run_next(&run))) {
		sampler->losses.exits += header->type == PERF_RECORD_EXIT;
		if (header->type != PERF_RECORD_FORK)
			continue;
		sampler->losses.tasks++;
		if (sampler->open.percpus.items[0].may_overlap)
			op_for_each (percpu, &sampler->open.percpus)
				opd_percpu_forget_thread(percpu,
							 ((const struct task_record *)header)->tid);
	}
}

static void take_samples(void *context)
{
	struct opd_sampler *sampler = context;

	op_for_each (percpu, &sampler->open.percpus)
		opd_percpu_take_samples(percpu, &sampler->streams);
	if (sampler->waits)
		sampler->waits->take(sampler->waits);
}

static void give_back_samples(void *context)
{
	struct opd_sampler *sampler = context;
	uint64_t end_ns = now_ns();

	if (sampler->waits)
		sampler->waits->give_back(sampler->waits);
	op_for_each (percpu, &sampler->open.percpus) {
		size_t used = opd_percpu_give_back_samples(percpu);

		if (!sampler->running)
			continue;
		opd_percpu_regulate(percpu, used, end_ns);
		if (sampler->losses.samples_idle)
			opd_percpu_unthrottle(percpu, main_ring(sampler));
	}
}

static void start_readers_if_needed(struct opd_sampler *sampler)
{
	if (sampler->prompt && !sampler->readers && sampler->running &&
	    opd_prompt_is_needed(sampler->prompt))
		sampler->readers = opd_readers_create(&sampler->open, sampler->prompt);
}

/* Before any record of the next window has been followed, which would close this one. */
static void split_waits(struct opd_sampler *sampler)
{
	if (!sampler->window_end_ns || sampler->round_time_ns < sampler->window_end_ns)
		return;
	sampler->waits->sweep(sampler->waits, sampler->window_end_ns - 1, false);
	sampler->window_end_ns = opd_pipeline_window_end(sampler->pipeline, sampler->round_time_ns);
}

static void drain_rings(struct opd_sampler *sampler)
{
	struct opd_drain drain = { &sampler->open.percpus,
				   &sampler->streams,
				   tracking_stream(sampler),
				   see_tracking,
				   take_samples,
				   give_back_samples,
				   sampler };

	sampler->round_time_ns = now_ns();
	split_waits(sampler);
	opd_drain_round(&drain, sampler->round_time_ns, false);
}

/* Samples that wait for a reading of /proc are in no pack until a round later than that. */
static void do_round(struct opd_sampler *sampler, bool flushes)
{
	uint64_t change_time_ns = sampler->change_time_ns;
	uint64_t image_count = opd_pipeline_image_count(sampler->pipeline);

	opd_door_beat(sampler->open.door, OPD_PULSE_RINGS);
	opd_wakeup_listen(&sampler->open.wakeup);
	if (sampler->follower)
		opd_follower_begin_round(sampler->follower, flushes);
	drain_rings(sampler);
	if (flushes && sampler->window_end_ns) {
		sampler->waits->sweep(sampler->waits, sampler->round_time_ns, !sampler->running);
		drain_rings(sampler);
	}
	for (int i = 0; i < MAX_SETTLING_ROUNDS && opd_pipeline_wants_round(sampler->pipeline); i++)
		drain_rings(sampler);
	if (sampler->follower)
		opd_follower_end_round(sampler->follower);
	start_readers_if_needed(sampler);
	/* A command's own processes are never left to wait. */
	if (sampler->change_time_ns != change_time_ns)
		opd_wakeup_mute(&sampler->open.wakeup, sampler->round_time_ns,
				sampler->follower || sampler->had_flood ||
					opd_pipeline_image_count(sampler->pipeline) != image_count);
	sampler->had_flood = false;
	opd_door_beat(sampler->open.door, OPD_PULSE_RINGS);
}

static void flush_round(struct opd_sampler *sampler)
{
	opd_losses_settle(&sampler->losses, sampler->open.percpus.items,
			  sampler->open.percpus.count, &sampler->streams);
	if (sampler->follower)
		opd_follower_settle(sampler->follower, &sampler->losses);
	opd_recorder_flush(sampler->options.recorder, sampler->round_time_ns);
	sampler->next_flush_ns = sampler->round_time_ns + sampler->options.flush_interval_ns;
}

static bool has_percpu(const struct opd_sampler *sampler, uint32_t cpu)
{
	op_for_each (percpu, &sampler->open.percpus)
		if (percpu->cpu == cpu)
			return true;
	return false;
}

static void drop_dead_percpus(struct opd_sampler *sampler)
{
	struct opd_percpu_vec *percpus = &sampler->open.percpus;

	for (size_t i = percpus->count; i-- > 0;) {
		struct opd_percpu *percpu = &percpus->items[i];

		if (opd_percpu_is_alive(percpu))
			continue;
		op_notify(sampler->options.notifier, OP_INFO, "CPU %u went offline", percpu->cpu);
		opd_losses_settle(&sampler->losses, percpu, 1, &sampler->streams);
		opd_percpu_deinit(percpu);
		op_vec_splice(percpus, i, 1, 0);
	}
}

/* Returns whether there were any. They track, but do not yet sample. */
static bool add_new_percpus(struct opd_sampler *sampler)
{
	OP_AUTO_FREE struct op_u32_vec online = { 0 };
	OP_AUTO(op_error) *list_error = op_cpu_list_online(NULL, &online);
	struct opd_percpu_vec *percpus = &sampler->open.percpus;
	size_t count_before = percpus->count;

	op_for_each (cpu, &online) {
		if (has_percpu(sampler, *cpu))
			continue;

		OP_AUTO(op_error) *error = opd_attach_cpu(&sampler->open, *cpu);

		if (!error) {
			op_notify(sampler->options.notifier, OP_INFO, "CPU %u came online", *cpu);
			declare_ids(sampler, &percpus->items[percpus->count - 1]);
			opd_percpu_switch(&percpus->items[percpus->count - 1], OPD_RING_TRACKING,
					  true);
		} else if (error->code != ENODEV) {
			error = op_error_prefix(error, "CPU %u is not sampled", *cpu);
			opd_pipeline_note(sampler->pipeline, error->message);
		}
	}
	return percpus->count > count_before;
}

static void follow_hotplug(struct opd_sampler *sampler)
{
	struct opd_percpu_vec *percpus = &sampler->open.percpus;

	sampler->next_cpu_check_ns = sampler->round_time_ns + CPU_CHECK_NS;
	drop_dead_percpus(sampler);

	size_t first_new = percpus->count;

	if ((first_new && first_new == sampler->possible_cpu_count) || !add_new_percpus(sampler))
		return;
	/* Processes ran there unseen for a while. */
	opd_pipeline_distrust(sampler->pipeline, sampler->round_time_ns);
	for (size_t i = first_new; i < percpus->count; i++)
		opd_percpu_switch(&percpus->items[i], main_ring(sampler), true);
}

/* Counters that follow tasks outlast a CPU's time offline, but the event for notes does not. */
static void reopen_notes(struct opd_sampler *sampler)
{
	sampler->next_cpu_check_ns = sampler->round_time_ns + CPU_CHECK_NS;
	op_for_each (percpu, &sampler->open.percpus)
		op_for_each (counter, &percpu->counters) {
			if (!percpu->lacks_notes || !counter->spec->has_notes)
				continue;
			op_error_destroy(
				opd_percpu_open_notes(percpu, counter->spec, sampler->open.door));
			declare_ids(sampler, percpu);
			break;
		}
}

/* Setting the timer also clears it. */
static void set_timer(struct opd_sampler *sampler)
{
	bool brisk = sampler->options.stack_depth ||
		     sampler->round_time_ns - sampler->change_time_ns < BRISK_SPAN_NS;
	uint64_t round_ns = sampler->open.plan.round_ns;
	uint64_t time_ns =
		sampler->round_time_ns + (brisk ? round_ns : OP_MAX(round_ns, LAZY_ROUND_NS));
	struct itimerspec timer = { 0 };

	time_ns = OP_MIN(time_ns, sampler->next_flush_ns);
	if (sampler->window_end_ns)
		time_ns = OP_MIN(time_ns, sampler->window_end_ns);
	if (sampler->open.wakeup.muted_until_ns)
		time_ns = OP_MIN(time_ns, sampler->open.wakeup.muted_until_ns);
	op_for_each (percpu, &sampler->open.percpus)
		if (percpu->shed_until_ns)
			time_ns = OP_MIN(time_ns, percpu->shed_until_ns);
	sampler->due_ns = time_ns;
	if (sampler->running)
		timer.it_value = op_timespec_of(time_ns);
	timerfd_settime(sampler->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
}

static void switch_all(struct opd_sampler *sampler, enum opd_ring_kind ring, bool on)
{
	op_for_each (percpu, &sampler->open.percpus)
		opd_percpu_switch(percpu, ring, on);
}

struct op_error *opd_sampler_start(struct opd_sampler *sampler)
{
	/* Events that follow a command are enabled by its exec. */
	bool enables = sampler->open.plan.watches_cpus ||
		       sampler->options.target.kind != OPD_TARGET_COMMAND;

	if (sampler->running)
		return NULL;
	if (sampler->follower && sampler->has_run)
		return op_error_new(EINVAL, "the sampling of a process cannot be resumed");
	if (sampler->has_run)
		opd_pipeline_distrust(sampler->pipeline, sampler->round_time_ns);
	if (enables)
		switch_all(sampler, OPD_RING_TRACKING, true);
	if (sampler->follower)
		opd_follower_start(sampler->follower);
	else
		opd_pipeline_scan(sampler->pipeline, -1);
	sampler->running = sampler->has_run = true;
	sampler->round_time_ns = sampler->change_time_ns = now_ns();
	sampler->next_flush_ns = sampler->round_time_ns + sampler->first_interval_ns;
	sampler->next_cpu_check_ns = sampler->round_time_ns;
	opd_losses_resume(&sampler->losses, &sampler->open.percpus);
	opd_pipeline_set_sampling(sampler->pipeline, true, sampler->round_time_ns);
	opd_features_note(&sampler->features, sampler->pipeline);
	if (sampler->waits) {
		sampler->window_end_ns =
			opd_pipeline_window_end(sampler->pipeline, sampler->round_time_ns);
		sampler->waits->start(sampler->waits);
	}
	if (enables) {
		switch_all(sampler, main_ring(sampler), true);
		start_readers_if_needed(sampler);
	}
	set_timer(sampler);
	return NULL;
}

void opd_sampler_stop(struct opd_sampler *sampler)
{
	if (!sampler->running)
		return;
	sampler->running = false;
	switch_all(sampler, OPD_RING_STACKS, false);
	switch_all(sampler, OPD_RING_FLAT, false);
	op_for_each (percpu, &sampler->open.percpus)
		percpu->shed_until_ns = 0;
	if (sampler->follower)
		opd_follower_stop(sampler->follower);
	/* Tracking goes on through the round, so that what it reads from /proc can be trusted. */
	do_round(sampler, true);
	if (sampler->waits)
		sampler->waits->stop(sampler->waits);
	sampler->window_end_ns = 0;
	switch_all(sampler, OPD_RING_TRACKING, false);
	opd_pipeline_set_sampling(sampler->pipeline, false, sampler->round_time_ns);
	flush_round(sampler);
	set_timer(sampler);
}

void opd_sampler_flush(struct opd_sampler *sampler)
{
	do_round(sampler, true);
	flush_round(sampler);
	set_timer(sampler);
}

bool opd_sampler_watches_cpus(const struct opd_sampler *sampler)
{
	return sampler->open.plan.watches_cpus;
}

int opd_sampler_fd(const struct opd_sampler *sampler)
{
	return sampler->open.epoll_fd;
}

static bool may_put_off_round(struct opd_sampler *sampler, uint64_t time_ns)
{
	if (time_ns >= sampler->due_ns || sampler->follower || sampler->waits)
		return false;
	op_for_each (percpu, &sampler->open.percpus)
		for (const struct opd_ring *ring = percpu->rings;
		     ring < percpu->rings + OPD_RING_KINDS; ring++)
			if (opd_ring_unread(ring) > ring->size / 8)
				return false;
	return opd_wakeup_put_off(&sampler->open.wakeup, time_ns);
}

void opd_sampler_work(struct opd_sampler *sampler)
{
	struct epoll_event ready[64];
	int count;

	/* Which rings are ready is not to be learnt here: polling one clears it, whoever polls. */
	while ((count = epoll_wait(sampler->open.epoll_fd, ready, OP_ARRAY_SIZE(ready), 0)) ==
	       OP_ARRAY_SIZE(ready))
		continue;
	if (!sampler->running) {
		opd_wakeup_listen(&sampler->open.wakeup);
		return;
	}

	for (int i = 0; i < count; i++)
		if (ready[i].data.u64 == OPD_WAITS_TIMER)
			sampler->waits->tick(sampler->waits);
	if (count == 1 && ready->data.u64 == OPD_WAITS_TIMER)
		return;

	if (may_put_off_round(sampler, now_ns())) {
		set_timer(sampler);
		return;
	}

	bool flushes = now_ns() >= sampler->next_flush_ns;

	do_round(sampler, flushes);
	if (sampler->open.plan.watches_cpus && sampler->round_time_ns >= sampler->next_cpu_check_ns)
		follow_hotplug(sampler);
	else if (sampler->round_time_ns >= sampler->next_cpu_check_ns)
		reopen_notes(sampler);
	if (!flushes && sampler->waits && opd_pipeline_is_full(sampler->pipeline))
		do_round(sampler, true);
	if (flushes || opd_pipeline_is_full(sampler->pipeline))
		flush_round(sampler);
	set_timer(sampler);
}
