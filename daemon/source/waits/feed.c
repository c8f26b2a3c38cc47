#include "daemon/source/waits/feed.h"

#include "libop/event/waits.h"

static bool decode(OP_UNUSED void *context, const struct opd_raw_record *raw,
		   struct opd_record *ret)
{
	memcpy(ret, raw->bytes, sizeof(*ret));
	return true;
}

void opd_wait_feed_init(struct opd_wait_feed *feed, const struct opd_waits_options *options,
			bool has_kernel)
{
	struct opd_pipeline *pipeline = opd_recorder_pipeline(options->sampler->recorder);

	*feed = (struct opd_wait_feed){
		.pipeline = pipeline,
		.source = opd_pipeline_add_source(pipeline, (struct opd_source){ decode }),
		.period_ns = op_wait_period_ns(options->event),
		.open = { .target = options->sampler->target,
			  .door = options->sampler->door,
			  .epoll_fd = options->epoll_fd,
			  .wakeup.fd = options->epoll_fd,
			  .events = &feed->named },
		.named.events = { (struct op_event *)options->event, 1 },
	};
	for (enum opd_wait_kind kind = 0; kind < OPD_WAIT_KINDS; kind++) {
		struct op_event_info info = op_wait_describe(options->event, 1U << kind);

		if (!has_kernel)
			info.flags &= ~(uint32_t)OP_EVENT_KERNEL;
		feed->events[kind] = opd_pipeline_add_event(pipeline, &info);
	}
}

void opd_wait_feed_deinit(struct opd_wait_feed *feed)
{
	opd_detach_all(&feed->open);
	opd_plan_deinit(&feed->open.plan);
	op_for_each (record, &feed->made)
		free(*record);
	op_vec_deinit(&feed->made);
}

struct op_error *opd_wait_feed_open(struct opd_wait_feed *feed, const struct perf_event_attr *attr,
				    size_t ring_size, size_t least_ring_size)
{
	struct opd_plan *plan = &feed->open.plan;
	struct opd_spec spec = { *attr, OPD_WAIT_RING, OP_NONE };

	opd_attr_prepare(&spec.attr, &(struct opd_features){ 0 });
	spec.attr.watermark = 1;
	spec.attr.wakeup_watermark = (uint32_t)(ring_size / 4);
	plan->watches_cpus = !attr->inherit;
	plan->ring_sizes[OPD_WAIT_RING] = ring_size;
	plan->least_sizes[OPD_WAIT_RING] = OP_MAX(least_ring_size, (size_t)sysconf(_SC_PAGESIZE));
	op_vec_push(&plan->specs, spec);
	return opd_attach_all(&feed->open);
}

void opd_wait_feed_switch(struct opd_wait_feed *feed, bool on)
{
	op_for_each (percpu, &feed->open.percpus)
		opd_percpu_switch(percpu, OPD_WAIT_RING, on);
}

struct opd_record opd_wait_record(int32_t pid, int32_t tid, uint64_t time_ns)
{
	return (struct opd_record){ .type = PERF_RECORD_SAMPLE,
				    .misc = PERF_RECORD_MISC_USER,
				    .stream = OP_NONE,
				    .time_ns = time_ns,
				    .pid = pid,
				    .tid = tid,
				    .cpu = -1,
				    .sample.setup.is_unsampled = true };
}

/* It counts as one sample for each period, so that the account weighs long waits as they are. */
void opd_wait_weigh(const struct opd_wait_feed *feed, struct opd_record *record,
		    enum opd_wait_kind kind, uint64_t length_ns)
{
	uint64_t periods = (length_ns + feed->period_ns / 2) / feed->period_ns;

	record->event = feed->events[kind];
	record->sample.weight = length_ns;
	record->sample.count = (uint32_t)OP_MIN(OP_MAX(periods, 1), UINT32_MAX);
}

void opd_wait_feed_add(struct opd_wait_feed *feed, const struct opd_record *record,
		       enum opd_wait_kind kind, uint64_t length_ns)
{
	if (!length_ns)
		return;

	struct opd_record *copy = opd_sample_copy(record);

	opd_wait_weigh(feed, copy, kind, length_ns);
	op_vec_push(&feed->made, copy);
}

void opd_wait_feed_queue(struct opd_wait_feed *feed)
{
	uint64_t followed_ns = opd_pipeline_time(feed->pipeline);
	size_t kept = 0;

	for (size_t i = 0; i < feed->made.count; i++) {
		struct opd_record *record = feed->made.items[i];

		if (i >= feed->queued_count) {
			opd_pipeline_add(feed->pipeline,
					 (struct opd_raw_record){ record, record->time_ns,
								  sizeof(*record), feed->source });
		} else if (record->time_ns <= followed_ns) {
			free(record);
			continue;
		}
		feed->made.items[kept++] = record;
	}
	feed->made.count = feed->queued_count = kept;
}
