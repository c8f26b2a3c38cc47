/* What both sources of waits need to reach a pipeline: the events, a ring on each CPU, a queue. */
#ifndef OPD_SOURCE_WAITS_FEED_H
#define OPD_SOURCE_WAITS_FEED_H

#include "daemon/source/bpf/waits.h"
#include "daemon/source/perf/attach.h"
#include "daemon/source/perf/waits.h"

#define OPD_WAIT_RING OPD_RING_STACKS

struct opd_wait_feed {
	struct opd_pipeline *pipeline;
	uint8_t source;
	uint32_t events[OPD_WAIT_KINDS];
	uint64_t period_ns;
	struct opd_attachment open;
	struct op_event_list named; /* borrows the event, for the attachment's messages */
	/* Samples that lie in no ring. The first `queued_count` are with the pipeline. */
	OP_VEC(struct opd_record *) made;
	size_t queued_count;
};

/* It must stay where it is until the pipeline's last release. */
void opd_wait_feed_init(struct opd_wait_feed *feed, const struct opd_waits_options *options,
			bool has_kernel);
void opd_wait_feed_deinit(struct opd_wait_feed *feed);

/* Opens an event, disabled, on each CPU; with `attr->inherit`, for each task of the target. */
OP_MUST_CHECK struct op_error *opd_wait_feed_open(struct opd_wait_feed *feed,
						  const struct perf_event_attr *attr,
						  size_t ring_size, size_t least_ring_size);
void opd_wait_feed_switch(struct opd_wait_feed *feed, bool on);

/* A sample with no stack. */
struct opd_record opd_wait_record(int32_t pid, int32_t tid, uint64_t time_ns);
/* Makes a sample stand for so much waiting. */
void opd_wait_weigh(const struct opd_wait_feed *feed, struct opd_record *record,
		    enum opd_wait_kind kind, uint64_t length_ns);
/* Keeps a copy, weighed so, for the next round. Its time is past. A length of 0 adds nothing. */
void opd_wait_feed_add(struct opd_wait_feed *feed, const struct opd_record *record,
		       enum opd_wait_kind kind, uint64_t length_ns);
/* Queues those copies, and frees the ones that the pipeline has followed. */
void opd_wait_feed_queue(struct opd_wait_feed *feed);

#endif
