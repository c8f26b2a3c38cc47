#include "libprobe/tracer.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/epoll.h>

#include "daemon/collect/recorder.h"
#include "daemon/source/perf/attach.h"
#include "daemon/source/perf/drain.h"
#include "libop/base/clock.h"
#include "libop/event/open.h"
#include "libop/store/command.h"
#include "libprobe/arm/follower.h"
#include "libprobe/arm/programs.h"
#include "libprobe/arm/ptracer.h"
#include "libprobe/plan/planner.h"
#include "libprobe/survivors.h"

/* A hit is stamped a moment before it can be seen in its ring. */
#define SETTLING_NS (5 * OP_MILLISECOND)
#define FLUSH_INTERVAL_NS (OPD_SHORT_FLUSH_INTERVAL_S * OP_SECOND)

enum { TRACKING_RING_SIZE = 512 << 10, LEAST_TRACKING_RING_SIZE = 64 << 10, MAX_READY = 64 };

struct pr_tracer {
	struct pr_tracer_options options;
	struct op_notifier notifier;
	struct op_event tracking_event;
	struct op_event_list tracking_events;
	struct opd_attachment tracking;
	struct pr_rings rings;
	struct pr_traps *traps;
	struct pr_breakpoints breakpoints;
	struct pr_follower *follower;
	struct pr_survivors survivors;
	struct pr_hit_reader reader;
	struct opd_recorder *recorder;
	struct opd_pipeline *pipeline;
	struct opd_streams streams;
	struct op_u32_vec first_streams; /* by site, and whether brief; its others follow */
	struct op_string_vec copies; /* of samples, until the pipeline has released them */
	struct op_interner warnings;
	struct op_error *failure;
	uint64_t flush_time_ns;
	bool awaits_command; /* which is held, and has yet to stop at its exec */
};

static uint32_t add_stream(struct pr_tracer *tracer, struct pr_route route,
			   const struct perf_event_attr *attr)
{
	const struct pr_channel_vec *channels = tracer->options.plan->channels;
	OP_AUTO_FREE char *name = op_asprintf("probe:%s", channels->items[route.channel].name);
	const struct pr_value_spec_vec *weight = &channels->items[route.channel].weight;
	OP_AUTO_FREE char *description = op_asprintf("Hits of the probes of this channel%s%s",
						     weight->count ? ", weighted by " : "",
						     weight->count ? weight->items->name : "");
	struct op_event_info event = { .name = name,
				       .description = description,
				       .count = 1,
				       .flags = OP_EVENT_KERNEL | OP_EVENT_USER };

	op_vec_push(&tracer->reader.routes, route);
	return opd_streams_add(&tracer->streams,
			       &(struct opd_stream_options){ .attr = attr,
							     .event = route.site ? &event : NULL,
							     .counts_own_losses = route.site });
}

/* Gives the site a stream for each of its channels, in their order, and returns the first. */
static uint32_t streams_of(struct pr_tracer *tracer, struct pr_site *site, bool is_brief)
{
	while (tracer->first_streams.count < 2 * ((size_t)site->id + 1))
		op_vec_push(&tracer->first_streams, 0);

	uint32_t *first = &tracer->first_streams.items[2 * site->id + is_brief];

	if (*first)
		return *first;
	*first = (uint32_t)tracer->reader.routes.count;

	const struct pr_terms *terms = tracer->options.terms;
	uint32_t ring_flags = is_brief ? PR_IS_BRIEF : 0;
	struct perf_event_attr attr =
		pr_terms_attr(terms, terms->is_privileged ? ring_flags : pr_site_flags(site));

	for (uint32_t channel = 0; channel < tracer->options.plan->channels->count; channel++)
		op_for_each (binding, &site->bindings)
			if (binding->channel == channel) {
				add_stream(tracer, (struct pr_route){ site, channel, is_brief },
					   &attr);
				break;
			}
	return *first;
}

static bool is_stream_of(const struct pr_tracer *tracer, uint32_t stream,
			 const struct pr_site *site, bool is_brief)
{
	return stream < tracer->reader.routes.count &&
	       tracer->reader.routes.items[stream].is_brief == is_brief &&
	       tracer->reader.routes.items[stream].site == site;
}

/* Either kind of sample begins with a number that leads to its site. */
static struct pr_site *site_of(const struct pr_tracer *tracer, struct op_cursor payload)
{
	const struct pr_plan *plan = tracer->options.plan;
	uint64_t tag = op_cursor_u64(&payload);

	if (!tracer->traps)
		return pr_breakpoints_site(&tracer->breakpoints, tag);
	return (uint32_t)tag < plan->sites.count ? plan->sites.items[(uint32_t)tag] : NULL;
}

/*
 * The sample, or a copy with another address. One whose site reads its caller is placed there, as a
 * return probe's is, and is then treated as one. The end of a tail call goes to the function that
 * made it, though it is unwound from its registers as they were.
 */
static const void *relocate(struct pr_tracer *tracer, const struct pr_site *site,
			    const struct pr_ring *ring, const struct perf_event_header *sample)
{
	/* A sample's own address shows only in a stack or a session. */
	bool is_seen = !ring->is_brief && (tracer->options.stack_depth || tracer->options.writer);

	if (!site->reads_caller && !(site->roles & PR_CALL_IS_SHARED && is_seen))
		return sample;

	struct perf_event_header *copy = op_memdup(sample, sample->size);
	/* A breakpoint's sample has its identifier first. */
	uint64_t *address = (uint64_t *)(copy + 1) + !tracer->traps;
	struct pr_value slots[PR_MAX_VALUES];

	if (site->reads_caller) {
		pr_record_read(site, pr_rings_payload(&tracer->rings, ring, sample), slots);
		*address = slots[0].number;
	} else {
		*address += site->entry - site->address;
	}
	op_vec_push(&tracer->copies, (char *)copy);
	return copy;
}

static void queue_hits(struct pr_tracer *tracer, const struct pr_ring *ring,
		       struct opd_ring_run run)
{
	for (const struct perf_event_header *header; (header = opd_ring_run_next(&run));) {
		struct pr_site *site =
			header->type == PERF_RECORD_SAMPLE ?
				site_of(tracer, pr_rings_payload(&tracer->rings, ring, header)) :
				NULL;

		if (!site)
			continue;

		const void *sample = relocate(tracer, site, ring, header);

		for (uint32_t stream = streams_of(tracer, site, ring->is_brief);
		     is_stream_of(tracer, stream, site, ring->is_brief); stream++)
			opd_streams_queue(&tracer->streams, stream, sample, header->size);
	}
}

static void hear(struct pr_tracer *tracer, const struct opd_record *record)
{
	pr_follower_take_record(tracer->follower, record);
	if (!opd_target_is_tasks(&tracer->options.terms->target))
		return;
	pr_survivors_take_record(&tracer->survivors, record);
	if (tracer->traps && record->type == PERF_RECORD_EXIT && record->pid == record->tid)
		pr_traps_forget(tracer->traps, record->pid);
}

static void tell_follower(void *context, struct opd_ring_run run)
{
	struct pr_tracer *tracer = context;
	const struct perf_event_attr *attr = &tracer->tracking.plan.specs.items[0].attr;
	struct opd_record record;

	for (const struct perf_event_header *header;
	     tracer->follower && (header = opd_ring_run_next(&run));)
		if (header->type == PERF_RECORD_LOST)
			pr_follower_note_loss(tracer->follower);
		else if (opd_perf_decode(attr, header, header->size, &record))
			hear(tracer, &record);
}

static void warn_once(struct pr_tracer *tracer, struct op_error *error)
{
	uint32_t count = tracer->warnings.entries.count;

	if (error &&
	    op_intern_id(&tracer->warnings, error->message, strlen(error->message)) == count)
		op_notify_error(tracer->notifier, error);
	else
		op_error_destroy(error);
}

static void follow(struct pr_tracer *tracer)
{
	struct op_error *error = pr_follower_act(tracer->follower);

	if (!tracer->awaits_command)
		warn_once(tracer, error);
	else if (!tracer->failure)
		tracer->failure = error;
	else
		op_error_destroy(error);
}

static void take_hits(void *context)
{
	struct pr_tracer *tracer = context;
	bool times_calls = tracer->options.plan->channels->items->times_calls;

	if (tracer->follower)
		follow(tracer);
	op_for_each (ring, &tracer->rings.all)
		if (pr_ring_take(&tracer->rings, ring,
				 times_calls ? &tracer->reader.calls.gaps : NULL))
			for (size_t i = 0; i < OPD_RING_RUNS; i++)
				queue_hits(tracer, ring, ring->ring.runs[i]);
}

static void give_back_hits(void *context)
{
	struct pr_tracer *tracer = context;

	op_string_vec_deinit(&tracer->copies);
	op_for_each (ring, &tracer->rings.all)
		pr_ring_give_back(ring);
}

static void do_round(struct pr_tracer *tracer, bool is_last)
{
	uint64_t time_ns = op_clock_ns(CLOCK_MONOTONIC) - (is_last ? 0 : SETTLING_NS);
	struct opd_drain drain = { &tracer->tracking.percpus,
				   &tracer->streams,
				   0,
				   tell_follower,
				   take_hits,
				   give_back_hits,
				   tracer };

	opd_drain_round(&drain, time_ns, is_last);
	if (!is_last &&
	    (time_ns >= tracer->flush_time_ns || opd_pipeline_is_full(tracer->pipeline))) {
		opd_recorder_flush(tracer->recorder, time_ns);
		tracer->flush_time_ns = time_ns + FLUSH_INTERVAL_NS;
	}
}

static void scan(struct pr_tracer *tracer)
{
	OP_AUTO_FREE struct op_u32_vec pids = { 0 };

	if (!opd_target_is_tasks(&tracer->options.terms->target)) {
		opd_pipeline_scan(tracer->pipeline, -1);
		return;
	}
	opd_target_processes(&tracer->options.terms->target, &pids);
	op_for_each (pid, &pids) {
		opd_pipeline_scan(tracer->pipeline, (int32_t)*pid);
		if (*pid != (uint32_t)tracer->options.supervisor_pid)
			pr_survivors_add(&tracer->survivors, (int32_t)*pid);
	}
}

static struct op_error *open_tracking(struct pr_tracer *tracer)
{
	struct opd_attachment *tracking = &tracer->tracking;
	struct opd_spec spec = { .attr = opd_tracking_attr(&tracer->options.terms->features),
				 .ring = OPD_RING_TRACKING,
				 .event = OP_NONE };

	spec.attr.inherit = opd_target_is_tasks(&tracking->target);
	spec.attr.watermark = 1;
	spec.attr.wakeup_watermark =
		tracer->options.plan->has_files ? 1 : LEAST_TRACKING_RING_SIZE / 2;
	tracer->tracking_event.info.name = "the records of processes";
	tracer->tracking_events.events.items = &tracer->tracking_event;
	tracer->tracking_events.events.count = 1;
	tracking->events = &tracer->tracking_events;
	tracking->plan.ring_sizes[OPD_RING_TRACKING] = TRACKING_RING_SIZE;
	tracking->plan.least_sizes[OPD_RING_TRACKING] = LEAST_TRACKING_RING_SIZE;
	op_vec_push(&tracking->plan.specs, spec);
	add_stream(tracer, (struct pr_route){ 0 }, &spec.attr);
	OP_TRY(opd_attach_all(tracking));
	op_for_each (percpu, &tracking->percpus)
		opd_percpu_switch(percpu, OPD_RING_TRACKING, true);
	scan(tracer);
	return NULL;
}

static struct op_error *open_recorder(struct pr_tracer *tracer)
{
	const struct pr_tracer_options *options = &tracer->options;
	uint64_t now_ns = op_clock_ns(CLOCK_MONOTONIC);

	tracer->reader = (struct pr_hit_reader){
		.plan = options->plan,
		.sink = options->sink,
		.stack_depth = options->stack_depth,
		.wall_offset_ns = opd_linux_host.wall_offset_ns(NULL),
		.waiting_pid = options->terms->target.kind == OPD_TARGET_COMMAND ?
				       options->terms->target.pid :
				       0,
	};
	OP_TRY(opd_recorder_create(
		&(struct opd_recorder_options){
			.collect = { .keep_idle = true, .stack_depth = options->stack_depth },
			.observer = pr_hit_reader_observer(&tracer->reader),
			.door = tracer->rings.door,
			.writer = options->writer,
			.notifier = tracer->notifier },
		&tracer->recorder));
	tracer->pipeline = opd_recorder_pipeline(tracer->recorder);
	opd_pipeline_set_gate(tracer->pipeline, pr_hit_reader_gate(&tracer->reader));
	opd_streams_init(&tracer->streams, tracer->pipeline);
	tracer->flush_time_ns = now_ns + FLUSH_INTERVAL_NS;
	if (options->command_path) {
		opd_pipeline_set_fact(tracer->pipeline, OP_FACT_COMMAND, options->command_path);
		opd_pipeline_set_fact(tracer->pipeline, OP_FACT_COMMAND_LINE, "");
	}
	opd_pipeline_set_sampling(tracer->pipeline, true, now_ns);
	return NULL;
}

static struct op_error *arm(struct pr_tracer *tracer)
{
	const struct pr_tracer_options *options = &tracer->options;
	struct pr_plan *plan = options->plan;
	struct pr_request hold = { PR_HOLD, !plan->is_privileged && plan->has_libraries ?
						    PR_STOPS_CALLS :
						    0 };
	struct pr_reply held = { 0 };

	tracer->breakpoints.rings = &tracer->rings;
	if (plan->is_privileged)
		tracer->traps = pr_traps_create(
			&(struct pr_traps_options){ plan, options->terms, options->socket_fd,
						    !options->sink.take && !options->writer });
	if (plan->has_files)
		pr_ask(options->socket_fd, &hold, -1, &held);
	tracer->awaits_command = held.numbers[0] && tracer->reader.waiting_pid;
	tracer->follower = pr_follower_create(&(struct pr_follower_options){
		plan, tracer->traps, &tracer->breakpoints, options->terms->target,
		options->cgroup_fd, options->supervisor_pid, held.numbers[0] });
	OP_TRY(pr_follower_start(tracer->follower));
	tracer->reader.armed_ns = op_clock_ns(CLOCK_MONOTONIC);
	pr_ask(options->socket_fd, &(struct pr_request){ PR_ARMED }, -1, NULL);
	return errno ? op_error_errno("cannot start tracing") : NULL;
}

struct op_error *pr_tracer_create(const struct pr_tracer_options *options, struct pr_tracer **ret)
{
	OP_AUTO(pr_tracer) *tracer = op_new(struct pr_tracer);
	struct opd_door *door = options->plan->catalog->search->door;
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC);

	tracer->options = *options;
	tracer->notifier = options->plan->resolver->notifier;
	tracer->tracking = (struct opd_attachment){ options->terms->target, .door = door,
						    .epoll_fd = epoll_fd, .wakeup.fd = epoll_fd };
	if (epoll_fd < 0)
		return op_error_errno("cannot watch the rings");
	tracer->rings = (struct pr_rings){ options->terms, door, options->socket_fd, epoll_fd,
					   options->plan->has_loops };
	OP_TRY(open_recorder(tracer));
	OP_TRY(open_tracking(tracer));
	OP_TRY(pr_rings_init(&tracer->rings));
	OP_TRY(arm(tracer));
	*ret = op_steal(tracer);
	return NULL;
}

void pr_tracer_destroy(struct pr_tracer *tracer)
{
	if (!tracer)
		return;
	pr_follower_destroy(tracer->follower);
	pr_traps_destroy(tracer->traps);
	pr_breakpoints_deinit(&tracer->breakpoints);
	opd_recorder_destroy(tracer->recorder);
	opd_streams_deinit(&tracer->streams);
	pr_hit_reader_deinit(&tracer->reader);
	pr_survivors_deinit(&tracer->survivors);
	pr_rings_deinit(&tracer->rings);
	opd_detach_all(&tracer->tracking);
	opd_plan_deinit(&tracer->tracking.plan);
	op_cleanup_close(&tracer->tracking.epoll_fd);
	op_vec_deinit(&tracer->first_streams);
	op_interner_deinit(&tracer->warnings);
	op_error_destroy(tracer->failure);
	free(tracer);
}

int pr_tracer_fd(const struct pr_tracer *tracer)
{
	return tracer->tracking.epoll_fd;
}

void pr_tracer_work(struct pr_tracer *tracer)
{
	struct epoll_event ready[MAX_READY];

	while (epoll_wait(tracer->tracking.epoll_fd, ready, MAX_READY, 0) == MAX_READY)
		continue;
	do_round(tracer, false);
}

/* What made the thread stop is in the tracking rings by now. */
struct op_error *pr_tracer_take_stop(struct pr_tracer *tracer, pid_t execed_pid)
{
	struct pr_request resume = { PR_RESUME, .number = PR_GO_ON };

	if (execed_pid && pr_follower_lets_go(tracer->follower, execed_pid))
		resume.number = PR_LET_GO;
	pr_tracer_work(tracer);
	tracer->awaits_command = false;
	if (tracer->failure)
		resume.number = PR_KEEP_STOPPED;
	pr_ask(tracer->options.socket_fd, &resume, -1, NULL);
	return op_steal(tracer->failure);
}

static void report_losses(struct pr_tracer *tracer)
{
	const struct pr_plan *plan = tracer->options.plan;
	OP_AUTO_FREE uint64_t *lost = op_calloc(plan->channels->count, sizeof(*lost));

	op_for_each (site, &plan->sites)
		for (uint32_t stream = (*site)->lost ? streams_of(tracer, *site, false) : OP_NONE;
		     is_stream_of(tracer, stream, *site, false); stream++) {
			lost[tracer->reader.routes.items[stream].channel] += (*site)->lost;
			opd_streams_tally(&tracer->streams, stream, OP_KERNEL_LOST, (*site)->lost);
		}
	for (size_t i = 0; i < plan->channels->count; i++)
		if (lost[i])
			op_notify(tracer->notifier, OP_WARNING,
				  "lost %" PRIu64
				  " hits of the channel %s to a full buffer; raise its "
				  "--buffer-size",
				  lost[i], plan->channels->items[i].name);
}

/* If the command still runs, only the supervisor will be there to see who outlives it. */
static void report_survivors(const struct pr_tracer *tracer)
{
	const struct pr_tracer_options *options = &tracer->options;

	if (!opd_target_is_tasks(&options->terms->target))
		return;
	if (!opd_process_runs(options->terms->target.pid)) {
		pr_survivors_warn(&tracer->survivors, options->command_path ? "command" : "process",
				  tracer->notifier);
		return;
	}
	op_for_each (each, &tracer->survivors.pids)
		if (options->command_path && each->open > 0)
			pr_ask(options->socket_fd,
			       &(struct pr_request){ PR_STILL_RUNS, .pid = each->pid }, -1, NULL);
}

struct op_error *pr_tracer_finish(struct pr_tracer *tracer)
{
	do_round(tracer, false);

	uint64_t late_count = pr_follower_late_count(tracer->follower);

	tracer->reader.disarmed_ns = op_clock_ns(CLOCK_MONOTONIC);
	pr_follower_destroy(op_steal(tracer->follower));
	if (tracer->traps)
		pr_traps_settle(tracer->traps);
	do_round(tracer, true);
	pr_calls_settle(&tracer->reader.calls);
	report_losses(tracer);
	report_survivors(tracer);
	if (tracer->reader.unread)
		op_notify(tracer->notifier, OP_WARNING,
			  "%" PRIu64
			  " values lay below the stack pointer or far above it, and reading "
			  "them needs root, or CAP_SYS_ADMIN; on x86-64, -mno-red-zone helps",
			  tracer->reader.unread);
	if (tracer->reader.unweighed)
		op_notify(tracer->notifier, OP_WARNING,
			  "%" PRIu64 " hits were not stored, as their weight was negative or could "
			  "not be read",
			  tracer->reader.unweighed);
	if (late_count)
		op_notify(tracer->notifier, OP_WARNING,
			  "%" PRIu64
			  " new processes or libraries got their probes only once they were "
			  "running, so their first hits may be missing",
			  late_count);
	pr_plan_report_unmatched(tracer->options.plan);

	uint64_t now_ns = op_clock_ns(CLOCK_MONOTONIC);

	opd_pipeline_set_sampling(tracer->pipeline, false, now_ns);
	opd_recorder_flush(tracer->recorder, now_ns);
	return opd_recorder_finish(tracer->recorder);
}
