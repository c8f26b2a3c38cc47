#include "daemon/collect/pipeline.h"

#include "daemon/collect/collector.h"
#include "daemon/frames/jit/jit.h"
#include "daemon/frames/placer.h"
#include "daemon/frames/runtime/main_script.h"

struct opd_pipeline {
	struct opd_pipeline_options options;
	struct opd_gate gate;
	struct opd_echo echo;
	OP_VEC(struct opd_source) sources;
	struct opd_order order;
	struct opd_tracker tracker;
	struct opd_kernel kernel;
	struct opd_cgroups cgroups;
	struct opd_placer placer;
	struct opd_jit jit;
	struct opd_collector collector;
	uint64_t newest_time_ns; /* of what was added */
	uint64_t time_ns; /* of what was followed */
	/*
	 * Tracking records of this stretch, which is still ahead, may be missing. An end of 0 is
	 * none.
	 */
	uint64_t gap_start_ns, gap_end_ns;
};

struct opd_pipeline *opd_pipeline_create(const struct opd_pipeline_options *options)
{
	struct opd_pipeline *pipeline = op_new(struct opd_pipeline);
	const struct opd_host *host = options->host;

	pipeline->options = *options;
	pipeline->kernel.host = pipeline->cgroups.host = host;
	pipeline->time_ns = host->now_ns ? host->now_ns(host->context) : 0;
	opd_tracker_init(&pipeline->tracker, host, options->image_sink);
	opd_placer_init(&pipeline->placer, &pipeline->options.collect, &pipeline->tracker,
			&pipeline->kernel);
	/* An observer wants the machine's own frames. */
	pipeline->placer.finds_scripts = host->has_processes && !options->observer.sample;
	opd_jit_init(&pipeline->jit, host, &pipeline->options.collect, &pipeline->tracker.tasks);
	opd_collector_init(&pipeline->collector, &pipeline->options.collect, &pipeline->tracker,
			   &pipeline->cgroups, options->notifier);
	return pipeline;
}

void opd_pipeline_destroy(struct opd_pipeline *pipeline)
{
	if (!pipeline)
		return;
	opd_tracker_deinit(&pipeline->tracker);
	opd_placer_deinit(&pipeline->placer);
	opd_jit_deinit(&pipeline->jit);
	opd_collector_deinit(&pipeline->collector);
	opd_cgroups_deinit(&pipeline->cgroups);
	opd_kernel_deinit(&pipeline->kernel);
	opd_order_deinit(&pipeline->order);
	op_vec_deinit(&pipeline->sources);
	free(pipeline);
}

const struct opd_host *opd_pipeline_host(const struct opd_pipeline *pipeline)
{
	return pipeline->options.host;
}

uint8_t opd_pipeline_add_source(struct opd_pipeline *pipeline, struct opd_source source)
{
	op_vec_push(&pipeline->sources, source);
	return (uint8_t)(pipeline->sources.count - 1);
}

uint32_t opd_pipeline_add_event(struct opd_pipeline *pipeline, const struct op_event_info *event)
{
	return opd_collector_event(&pipeline->collector, event);
}

void opd_pipeline_set_gate(struct opd_pipeline *pipeline, struct opd_gate gate)
{
	pipeline->gate = gate;
}

void opd_pipeline_set_echo(struct opd_pipeline *pipeline, struct opd_echo echo)
{
	pipeline->echo = echo;
}

const struct opd_capture *opd_pipeline_capture(struct opd_pipeline *pipeline,
					       const struct opd_blocked_thread *thread)
{
	return opd_vms_capture(&pipeline->placer.scripts.vms, thread);
}

struct opd_prompt *opd_pipeline_prompt(struct opd_pipeline *pipeline)
{
	struct opd_vms *vms = &pipeline->placer.scripts.vms;

	return vms->prompt = vms->prompt ?: opd_prompt_create();
}

bool opd_pipeline_find_idle_routines(struct opd_pipeline *pipeline)
{
	return opd_kernel_find_idle_routines(&pipeline->kernel);
}

void opd_pipeline_count_malformed(struct opd_pipeline *pipeline, uint32_t type, uint32_t event)
{
	if (type == PERF_RECORD_SAMPLE)
		opd_collector_drop(&pipeline->collector, event, pipeline->time_ns,
				   OP_DROPPED_MALFORMED, 1);
	else
		opd_collector_tally(&pipeline->collector, OP_NONE, pipeline->time_ns,
				    OP_RECORDS_MALFORMED, 1);
}

void opd_pipeline_add(struct opd_pipeline *pipeline, struct opd_raw_record raw)
{
	pipeline->newest_time_ns = OP_MAX(pipeline->newest_time_ns, raw.time_ns);
	opd_order_add(&pipeline->order, raw);
}

uint64_t opd_pipeline_newest_time(const struct opd_pipeline *pipeline)
{
	return pipeline->newest_time_ns;
}

uint64_t opd_pipeline_time(const struct opd_pipeline *pipeline)
{
	return pipeline->time_ns;
}

uint64_t opd_pipeline_window_end(const struct opd_pipeline *pipeline, uint64_t time_ns)
{
	const struct opd_timeline *timeline = &pipeline->collector.timeline;
	uint64_t wall_ns = time_ns + (uint64_t)timeline->wall_offset_ns;

	return timeline->window_ns ? time_ns + timeline->window_ns - wall_ns % timeline->window_ns :
				     UINT64_MAX;
}

/* Leaves `placed` with a copy of its record, in `room`, that has the observer's weight. */
static bool observer_wants(const struct opd_observer *observer, struct opd_placed *placed,
			   struct opd_record *room)
{
	char buffer[OPD_COMM_SIZE + 2];
	struct opd_observed observed = {
		.record = placed->record,
		.comm = placed->thread->comm,
		.application = opd_application_of(placed->thread, buffer),
		.maps = placed->thread->process->maps,
		.frames = placed->frames,
		.frame_count = placed->frame_count,
		.stack_cut = placed->stack_end && placed->stack_end != OP_STACK_WHOLE,
		.weight = &room->sample.weight,
	};

	*room = *placed->record;
	placed->record = room;
	return observer->sample(observer->context, &observed);
}

static void mark_generated_code(struct opd_pipeline *pipeline, const struct opd_placed *placed)
{
	struct opd_collector *collector = &pipeline->collector;
	const struct opd_process *process = placed->thread->process;

	for (uint32_t i = 0, native_count = 0; i < placed->frame_count; i++) {
		struct opd_frame *frame = &placed->frames[i];

		native_count += frame->image->known.kind != OP_IMAGE_SCRIPT;
		if (frame->image->known.kind != OP_IMAGE_ANON)
			continue;

		uint32_t image = opd_collector_image(collector, process, frame);

		/* Or it is the row for regions beyond the pack's limit. */
		if (collector->batch->pack->images.items[image].kind == OP_IMAGE_ANON)
			opd_jit_mark(&pipeline->jit, process, placed->record->time_ns, image,
				     native_count == 1, frame);
	}
}

static void store_script_names(struct opd_pipeline *pipeline, const struct opd_process *process)
{
	struct opd_collector *collector = &pipeline->collector;

	op_for_each (frame, &pipeline->placer.scripts.stack) {
		struct opd_function *function = frame->function;

		if (!function || function->pack_serial == pipeline->tracker.files.flush)
			continue;
		function->pack_serial = pipeline->tracker.files.flush;
		opd_function_store(function, collector->batch->pack,
				   opd_collector_image(collector, process,
						       &(struct opd_frame){ function->image }));
	}
}

static void count_sample(struct opd_pipeline *pipeline, struct opd_thread *thread,
			 const struct opd_record *record)
{
	const struct opd_observer *observer = &pipeline->options.observer;
	uint64_t returned_from =
		observer->returned_from ?
			observer->returned_from(observer->context, record, thread->process->maps) :
			0;
	struct opd_record weighed;
	struct opd_placed placed;

	opd_placer_place(&pipeline->placer, thread, record, returned_from, &placed);
	if (observer->sample && !observer_wants(observer, &placed, &weighed)) {
		opd_collector_drop(&pipeline->collector, record->event, record->time_ns,
				   OP_DROPPED_FILTERED, record->sample.count);
		return;
	}
	if (pipeline->options.host->has_processes)
		mark_generated_code(pipeline, &placed);
	if (opd_collector_count(&pipeline->collector, &placed))
		store_script_names(pipeline, thread->process);
}

/* Follows each call to the tracker, any of which may end the wait of some samples. */
static inline void count_released(struct opd_pipeline *pipeline)
{
	if (!pipeline->tracker.released.count)
		return;
	op_for_each (released, &pipeline->tracker.released)
		count_sample(pipeline, &(*released)->thread, (*released)->sample);
	opd_tracker_forget_released(&pipeline->tracker);
}

/* Processes that share the pid 0 cannot be told apart, so they are one, and it has no map. */
static struct opd_thread *outside_thread(struct opd_pipeline *pipeline, uint64_t time_ns)
{
	struct opd_thread *thread = opd_tasks_get(&pipeline->tracker.tasks, 0, 0, time_ns);

	if (!*thread->comm) {
		opd_thread_rename(thread, OPD_OUTSIDE);
		opd_collector_note(
			&pipeline->collector, time_ns,
			"processes outside this PID namespace cannot be told apart, and are counted as [" OPD_OUTSIDE
			"]; to name them, record in the host's (docker run --pid=host)");
	}
	return thread;
}

/* The idle task is also charged with the interrupts and softirqs that an idle CPU takes. */
static bool is_idling(const struct opd_pipeline *pipeline, const struct opd_record *record)
{
	if (record->pid)
		return false;
	if (!pipeline->kernel.idle_routines.count)
		return !pipeline->options.host->hides_processes;
	return opd_kernel_is_idle_routine(&pipeline->kernel, record->sample.ip);
}

static void follow_sample(struct opd_pipeline *pipeline, const struct opd_record *record)
{
	const struct opd_host *host = pipeline->options.host;
	enum opd_mode mode = opd_sample_mode(host, record);

	if (record->event == OP_NONE)
		return;
	if (mode == OPD_MODE_KERNEL && is_idling(pipeline, record) &&
	    !pipeline->options.collect.keep_idle) {
		opd_collector_drop(&pipeline->collector, record->event, record->time_ns,
				   OP_DROPPED_IDLE, record->sample.count);
		return;
	}

	struct opd_thread *thread =
		opd_sample_is_outside(host, record) ?
			outside_thread(pipeline, record->time_ns) :
			opd_tracker_sample(&pipeline->tracker, record,
					   mode == OPD_MODE_USER ? record->sample.ip : 0);

	count_released(pipeline);
	if (thread)
		count_sample(pipeline, thread, record);
}

static void follow_loss(struct opd_pipeline *pipeline, const struct opd_record *record)
{
	opd_collector_tally(&pipeline->collector, record->event, record->time_ns,
			    record->event == OP_NONE ? OP_RECORDS_LOST : OP_KERNEL_LOST,
			    record->lost);
	/* Where processes cannot be read again, the old maps are all there is. */
	if (record->may_have_lost_maps && pipeline->options.host->has_processes)
		pipeline->tracker.lost_time_ns =
			OP_MAX(pipeline->tracker.lost_time_ns, record->time_ns);
}

static bool is_of_pid_zero(const struct opd_record *record)
{
	return !record->pid &&
	       (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_COMM ||
		record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT);
}

static void follow_other(struct opd_pipeline *pipeline, const struct opd_record *record)
{
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (pipeline->options.host->hides_processes && is_of_pid_zero(record))
		return;
	switch (record->type) {
	case PERF_RECORD_MMAP:
		if (mode == PERF_RECORD_MISC_KERNEL)
			opd_kernel_mmap(&pipeline->kernel, &pipeline->tracker.files, &record->mmap);
		else if (mode != PERF_RECORD_MISC_GUEST_KERNEL &&
			 mode != PERF_RECORD_MISC_GUEST_USER)
			opd_tracker_mmap(&pipeline->tracker, record);
		break;
	case PERF_RECORD_COMM:
		opd_tracker_comm(&pipeline->tracker, record);
		break;
	case PERF_RECORD_FORK:
		opd_tracker_fork(&pipeline->tracker, record);
		break;
	case PERF_RECORD_EXIT:
		opd_tracker_exit(&pipeline->tracker, record);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		follow_loss(pipeline, record);
		break;
	case PERF_RECORD_THROTTLE:
		/* A CPU that idles with no tick has its timer throttled at any rate. */
		if (!record->pid && pipeline->kernel.idle_routines.count &&
		    !pipeline->options.host->hides_processes)
			break;
		opd_collector_tally(&pipeline->collector, record->event, record->time_ns,
				    OP_THROTTLES, 1);
		break;
	case PERF_RECORD_KSYMBOL:
		opd_kernel_ksymbol(&pipeline->kernel, record);
		break;
	case PERF_RECORD_CGROUP:
		opd_cgroups_add(&pipeline->cgroups, record->cgroup.id, record->cgroup.path);
		break;
	default:
		break;
	}
}

static inline void apply_readings(struct opd_pipeline *pipeline, uint64_t time_ns)
{
	if (!pipeline->tracker.readings)
		return;
	opd_tracker_advance(&pipeline->tracker, time_ns);
	count_released(pipeline);
}

/* A reading from after the start of a gap must find the old map in doubt, and an earlier one not.
 */
static inline void enter_gap(struct opd_pipeline *pipeline, uint64_t time_ns)
{
	struct opd_tracker *tracker = &pipeline->tracker;

	if (!pipeline->gap_end_ns || time_ns <= pipeline->gap_start_ns)
		return;
	apply_readings(pipeline, pipeline->gap_start_ns);
	tracker->lost_time_ns = OP_MAX(tracker->lost_time_ns, pipeline->gap_end_ns);
	pipeline->gap_end_ns = 0;
}

static inline void advance(struct opd_pipeline *pipeline, uint64_t time_ns)
{
	enter_gap(pipeline, time_ns);
	apply_readings(pipeline, time_ns);
	pipeline->time_ns = OP_MAX(pipeline->time_ns, time_ns);
}

static void follow(void *context, const struct opd_raw_record *raw)
{
	struct opd_pipeline *pipeline = context;
	const struct opd_source *source = &pipeline->sources.items[raw->source];
	const struct opd_observer *observer = &pipeline->options.observer;
	struct opd_record record;

	advance(pipeline, raw->time_ns);
	if (!source->decode(source->context, raw, &record)) {
		opd_pipeline_count_malformed(pipeline, record.type, record.event);
		return;
	}
	if (pipeline->gate.admit && !pipeline->gate.admit(pipeline->gate.context, &record))
		return;
	if (record.type == PERF_RECORD_SAMPLE) {
		follow_sample(pipeline, &record);
		if (pipeline->echo.repeat && pipeline->echo.repeat(pipeline->echo.context, &record))
			follow_sample(pipeline, &record);
		return;
	}
	follow_other(pipeline, &record);
	count_released(pipeline);
	if (pipeline->placer.finds_scripts)
		opd_vms_follow(&pipeline->placer.scripts.vms, &record);
	if (observer->other)
		observer->other(observer->context, &record);
}

static void store_notes(struct opd_pipeline *pipeline, struct op_string_vec *notes)
{
	op_for_each (text, notes)
		opd_pipeline_note(pipeline, *text);
	op_string_vec_deinit(notes);
}

static const char *find_main_script(void *vms, const struct opd_process *process)
{
	return opd_main_script_find(vms, process);
}

void opd_pipeline_release(struct opd_pipeline *pipeline, uint64_t time_ns)
{
	const struct opd_host *host = pipeline->options.host;
	struct opd_collector *collector = &pipeline->collector;

	opd_timeline_set_offset(&collector->timeline, collector->batch->pack,
				host->wall_offset_ns(host->context), pipeline->time_ns);
	opd_order_release(&pipeline->order, time_ns, follow, pipeline);
	if (time_ns == UINT64_MAX)
		opd_tracker_settle(&pipeline->tracker);
	else
		advance(pipeline, time_ns);
	count_released(pipeline);
	opd_tracker_sweep(&pipeline->tracker, pipeline->time_ns);
	count_released(pipeline);
	opd_processes_ask(
		&collector->processes,
		(struct opd_main_finder){ pipeline->placer.finds_scripts ? find_main_script : NULL,
					  &pipeline->placer.scripts.vms },
		pipeline->time_ns);
	opd_placer_end_round(&pipeline->placer);
	opd_vms_end_round(&pipeline->placer.scripts.vms, pipeline->time_ns);
	opd_jit_begin_round(&pipeline->jit);
	store_notes(pipeline, &pipeline->jit.notes);
	store_notes(pipeline, &pipeline->placer.scripts.vms.notes);
}

bool opd_pipeline_wants_round(const struct opd_pipeline *pipeline)
{
	return pipeline->tracker.waiting_size && pipeline->tracker.readings;
}

void opd_pipeline_set_cgroup(struct opd_pipeline *pipeline, const char *path)
{
	pipeline->tracker.cgroup = path;
}

uint64_t opd_pipeline_image_count(const struct opd_pipeline *pipeline)
{
	return pipeline->tracker.files.last_serial;
}

void opd_pipeline_scan(struct opd_pipeline *pipeline, int32_t pid)
{
	opd_tracker_scan(&pipeline->tracker, pid);
	if (pipeline->placer.finds_scripts)
		opd_vms_scan(&pipeline->placer.scripts.vms, pid);
	count_released(pipeline);
}

void opd_pipeline_distrust(struct opd_pipeline *pipeline, uint64_t time_ns)
{
	const struct opd_host *host = pipeline->options.host;

	if (!host->has_processes)
		return;
	if (!pipeline->gap_end_ns || time_ns < pipeline->gap_start_ns)
		pipeline->gap_start_ns = time_ns;
	pipeline->gap_end_ns = OP_MAX(host->now_ns(host->context), time_ns);
}

void opd_pipeline_know_build_id(struct opd_pipeline *pipeline, const char *path,
				const struct op_id *build_id)
{
	opd_files_know_build_id(&pipeline->tracker.files, path, build_id);
}

void opd_pipeline_offer_images_again(struct opd_pipeline *pipeline)
{
	pipeline->tracker.files.offers.round++;
}

void opd_pipeline_tally(struct opd_pipeline *pipeline, uint32_t event, enum op_counter counter,
			uint64_t value)
{
	opd_collector_tally(&pipeline->collector, event, pipeline->time_ns, counter, value);
}

bool opd_pipeline_label(struct opd_pipeline *pipeline, struct opd_task_label *label,
			char buffer[OPD_COMM_SIZE + 2])
{
	const struct opd_tasks *tasks = &pipeline->tracker.tasks;
	const struct opd_process *process = opd_tasks_process(tasks, label->pid);
	const struct opd_thread *thread = opd_tasks_thread(tasks, label->pid);

	if (!thread || thread->process != process)
		thread = process ? process->threads : NULL;
	label->application = thread ? opd_application_of(thread, buffer) : "[unknown]";
	snprintf(label->comm, sizeof(label->comm), "%s", thread ? thread->comm : "");
	return process && process->program && process->program_state == OPD_PROGRAM_KNOWN;
}

void opd_pipeline_count_unsampled(struct opd_pipeline *pipeline, uint32_t event,
				  const struct opd_task_label *label, uint64_t samples,
				  uint64_t period)
{
	opd_collector_count_unsampled(&pipeline->collector, label, pipeline->time_ns,
				      (struct op_count){
					      .event = event,
					      .samples = samples,
					      .period = samples * period,
				      });
}

void opd_pipeline_add_work(struct opd_pipeline *pipeline, int32_t tid, uint64_t worked_ns)
{
	opd_idle_add_work(&pipeline->collector.idle, tid, worked_ns);
}

void opd_pipeline_note(struct opd_pipeline *pipeline, const char *text)
{
	opd_collector_note(&pipeline->collector, pipeline->time_ns, text);
}

void opd_pipeline_set_fact(struct opd_pipeline *pipeline, const char *key, const char *value)
{
	opd_collector_set_fact(&pipeline->collector, key, value);
}

void opd_pipeline_set_sampling(struct opd_pipeline *pipeline, bool on, uint64_t time_ns)
{
	struct opd_collector *collector = &pipeline->collector;

	opd_timeline_set_sampling(&collector->timeline, collector->batch->pack, on, time_ns);
	/* No round will come to let go of them. */
	if (!on)
		opd_holds_clear(&pipeline->tracker.files.holds);
}

bool opd_pipeline_is_full(const struct opd_pipeline *pipeline)
{
	return opd_collector_is_full(&pipeline->collector);
}

struct opd_batch *opd_pipeline_take(struct opd_pipeline *pipeline, uint64_t time_ns)
{
	opd_collector_drain(&pipeline->collector);
	opd_jit_name_pack(&pipeline->jit, pipeline->collector.batch->pack, pipeline->time_ns);
	store_notes(pipeline, &pipeline->jit.notes);
	pipeline->tracker.files.flush++;
	return opd_collector_take(&pipeline->collector,
				  time_ns == UINT64_MAX ? pipeline->time_ns : time_ns);
}
