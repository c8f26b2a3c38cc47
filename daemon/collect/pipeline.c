#include "daemon/collect/pipeline.h"

#include "daemon/frames/placer.h"
#include "daemon/record/order.h"

struct opd_pipeline {
	struct opd_pipeline_options options;
	struct opd_gate gate;
	struct opd_streams streams;
	struct opd_order order;
	struct opd_tracker tracker;
	struct opd_kernel kernel;
	struct opd_cgroups cgroups;
	struct opd_placer placer;
	struct opd_collector collector;
	uint64_t newest_time_ns; /* of what was added */
	uint64_t time_ns; /* of what was followed */
	/* Tracking records of this stretch, which is still ahead, may be missing. An end of 0 is
	 * none. */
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
	opd_collector_init(&pipeline->collector, &pipeline->options, &pipeline->cgroups);
	pipeline->placer = (struct opd_placer){ .options = &pipeline->options,
						.streams = &pipeline->streams,
						.tracker = &pipeline->tracker,
						.kernel = &pipeline->kernel,
						.collector = &pipeline->collector };
	opd_placer_init(&pipeline->placer);
	return pipeline;
}

void opd_pipeline_destroy(struct opd_pipeline *pipeline)
{
	if (!pipeline)
		return;
	opd_tracker_deinit(&pipeline->tracker);
	opd_placer_deinit(&pipeline->placer);
	opd_collector_deinit(&pipeline->collector);
	opd_cgroups_deinit(&pipeline->cgroups);
	opd_kernel_deinit(&pipeline->kernel);
	opd_order_deinit(&pipeline->order);
	opd_streams_deinit(&pipeline->streams);
	free(pipeline);
}

uint32_t opd_pipeline_add_stream(struct opd_pipeline *pipeline,
				 const struct opd_stream_options *options)
{
	struct opd_stream stream = {
		.attr = *options->attr,
		.event = options->event ?
				 opd_collector_event(&pipeline->collector, options->event) :
				 OP_NONE,
		.sheds_stacks = options->sheds_stacks,
		.counts_own_losses = options->counts_own_losses,
	};

	op_vec_push(&pipeline->streams.all, stream);
	return (uint32_t)pipeline->streams.all.count - 1;
}

void opd_pipeline_add_id(struct opd_pipeline *pipeline, uint32_t stream, uint64_t id)
{
	opd_streams_add_id(&pipeline->streams, stream, id);
}

void opd_pipeline_set_gate(struct opd_pipeline *pipeline, struct opd_gate gate)
{
	pipeline->gate = gate;
}

bool opd_pipeline_find_idle_routines(struct opd_pipeline *pipeline)
{
	return opd_kernel_find_idle_routines(&pipeline->kernel);
}

static void count_malformed(struct opd_pipeline *pipeline, uint32_t type, uint32_t event)
{
	if (type == PERF_RECORD_SAMPLE)
		opd_collector_drop(&pipeline->collector, event, pipeline->time_ns,
				   OP_DROPPED_MALFORMED);
	else
		opd_collector_tally(&pipeline->collector, OP_NONE, pipeline->time_ns,
				    OP_RECORDS_MALFORMED, 1);
}

size_t opd_pipeline_add(struct opd_pipeline *pipeline, uint32_t stream, const void *records,
			size_t size)
{
	struct perf_event_header header;
	size_t taken = 0;

	for (; size - taken >= sizeof(header); taken += header.size) {
		struct opd_raw_record raw = { .bytes = (const char *)records + taken };

		memcpy(&header, raw.bytes, sizeof(header));
		if (header.size < sizeof(header) || header.size > size - taken)
			break;
		raw.size = header.size;
		raw.stream = stream == OPD_STREAM_BY_ID ?
				     opd_streams_find(&pipeline->streams, raw.bytes, raw.size) :
				     stream;
		if (raw.stream == OP_NONE || (header.type == PERF_RECORD_SAMPLE && taken % 8)) {
			count_malformed(pipeline, header.type, OP_NONE);
			continue;
		}
		raw.time_ns = opd_record_time(&pipeline->streams.all.items[raw.stream].attr,
					      raw.bytes, raw.size);
		pipeline->newest_time_ns = OP_MAX(pipeline->newest_time_ns, raw.time_ns);
		opd_order_add(&pipeline->order, raw);
	}
	return taken;
}

uint64_t opd_pipeline_newest_time(const struct opd_pipeline *pipeline)
{
	return pipeline->newest_time_ns;
}

static void follow_loss(struct opd_pipeline *pipeline, const struct opd_stream *stream,
			const struct opd_record *record)
{
	/* PERF_FORMAT_LOST counts only what a ring had no room for, and not what the PMU dropped.
	 */
	if (!stream->counts_own_losses || record->type == PERF_RECORD_LOST_SAMPLES)
		opd_collector_tally(&pipeline->collector, stream->event, record->time_ns,
				    stream->event == OP_NONE ? OP_RECORDS_LOST : OP_KERNEL_LOST,
				    record->lost);
	/* With no host to read again, the old maps are all there is; the account tells of the loss.
	 */
	if (record->type == PERF_RECORD_LOST && stream->attr.mmap &&
	    pipeline->options.host->snapshot)
		pipeline->tracker.lost_time_ns =
			OP_MAX(pipeline->tracker.lost_time_ns, record->time_ns);
}

static bool is_of_pid_zero(const struct opd_record *record)
{
	return !record->pid &&
	       (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_COMM ||
		record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT);
}

static void follow_other(struct opd_pipeline *pipeline, const struct opd_stream *stream,
			 const struct opd_record *record)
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
		opd_tracker_comm(&pipeline->tracker, record, stream->attr.comm_exec);
		break;
	case PERF_RECORD_FORK:
		opd_tracker_fork(&pipeline->tracker, record);
		break;
	case PERF_RECORD_EXIT:
		opd_tracker_exit(&pipeline->tracker, record);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		follow_loss(pipeline, stream, record);
		break;
	case PERF_RECORD_THROTTLE:
		/* A CPU that idles with no tick has its timer throttled at any rate. */
		if (!record->pid && pipeline->kernel.idle_routines.count &&
		    !pipeline->options.host->hides_processes)
			break;
		opd_collector_tally(&pipeline->collector, stream->event, record->time_ns,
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

static inline void advance(struct opd_pipeline *pipeline, uint64_t time_ns)
{
	struct opd_tracker *tracker = &pipeline->tracker;

	if (tracker->readings)
		opd_tracker_advance(tracker, time_ns);
	if (pipeline->gap_end_ns && time_ns > pipeline->gap_start_ns) {
		tracker->lost_time_ns = OP_MAX(tracker->lost_time_ns, pipeline->gap_end_ns);
		pipeline->gap_end_ns = 0;
	}
	pipeline->time_ns = OP_MAX(pipeline->time_ns, time_ns);
}

static void follow(void *context, const struct opd_raw_record *raw)
{
	struct opd_pipeline *pipeline = context;
	const struct opd_stream *stream = &pipeline->streams.all.items[raw->stream];
	const struct opd_observer *observer = &pipeline->options.observer;
	struct opd_record record;

	advance(pipeline, raw->time_ns);
	if (!opd_record_decode(&stream->attr, raw->bytes, raw->size, &record)) {
		count_malformed(pipeline, record.type, stream->event);
		return;
	}
	record.stream = raw->stream;
	if (pipeline->gate.admit && !pipeline->gate.admit(pipeline->gate.context, &record))
		return;
	if (record.type == PERF_RECORD_SAMPLE) {
		opd_placer_accept(&pipeline->placer, &record);
		return;
	}
	follow_other(pipeline, stream, &record);
	if (observer->other)
		observer->other(observer->context, &record);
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
	opd_tracker_sweep(&pipeline->tracker, pipeline->time_ns);
	opd_placer_end_round(&pipeline->placer);
}

bool opd_pipeline_wants_round(const struct opd_pipeline *pipeline)
{
	return pipeline->tracker.waiting_size && pipeline->tracker.readings;
}

void opd_pipeline_scan(struct opd_pipeline *pipeline, int32_t pid)
{
	opd_tracker_scan(&pipeline->tracker, pid);
}

void opd_pipeline_distrust(struct opd_pipeline *pipeline, uint64_t time_ns)
{
	const struct opd_host *host = pipeline->options.host;

	if (!host->snapshot)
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
	pipeline->tracker.files.offer_round++;
}

void opd_pipeline_tally(struct opd_pipeline *pipeline, uint32_t stream, enum op_counter counter,
			uint64_t value)
{
	opd_collector_tally(&pipeline->collector, pipeline->streams.all.items[stream].event,
			    pipeline->time_ns, counter, value);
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

void opd_pipeline_count_unsampled(struct opd_pipeline *pipeline, uint32_t stream,
				  const struct opd_task_label *label, uint64_t samples,
				  uint64_t period)
{
	opd_collector_count_unsampled(&pipeline->collector, label, pipeline->time_ns,
				      (struct op_count){
					      .event = pipeline->streams.all.items[stream].event,
					      .samples = samples,
					      .period = samples * period,
				      });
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
	opd_jit_name_pack(&pipeline->placer.jit, pipeline->time_ns);
	return opd_collector_take(&pipeline->collector,
				  time_ns == UINT64_MAX ? pipeline->time_ns : time_ns);
}
