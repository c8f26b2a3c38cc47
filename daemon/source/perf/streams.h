/*
 * Hands perf's records to a pipeline, from rings or from a file. A stream is one perf_event_attr,
 * which gives its records their layout and their event.
 */
#ifndef OPD_SOURCE_PERF_STREAMS_H
#define OPD_SOURCE_PERF_STREAMS_H

#include "daemon/collect/pipeline.h"
#include "daemon/source/bpf/notes.h"
#include "daemon/source/perf/decode.h"

struct opd_stream {
	struct perf_event_attr attr;
	uint32_t event; /* OP_NONE if it only tracks processes */
	struct opd_stack_setup setup;
	bool counts_own_losses;
};

struct opd_stream_id {
	uint64_t id;
	uint32_t stream;
};

struct opd_streams {
	struct opd_pipeline *pipeline;
	uint8_t source;
	OP_VEC(struct opd_stream) all;
	OP_TABLE(struct opd_stream_id) ids;
	uint32_t layout; /* a stream that has ids: all such keep them in one place */
	/* With the BPF source: LOST records count its notes too, which are no samples. */
	const volatile uint64_t *lost_notes;
	uint64_t lost_notes_seen;
	struct opd_stack_piece pieces[OPD_BPF_MAX_PIECES]; /* of the last sample decoded */
};

/* They must stay where they are until the pipeline's last release. */
void opd_streams_init(struct opd_streams *streams, struct opd_pipeline *pipeline);
void opd_streams_deinit(struct opd_streams *streams);

struct opd_stream_options {
	const struct perf_event_attr *attr;
	/* NULL for a stream that only tracks processes. Streams with equal events count as one. */
	const struct op_event_info *event;
	/* Its samples go without the stacks that were asked for, because of overload. */
	bool sheds_stacks;
	/*
	 * The source counts this stream's losses itself, and LOST records are not to add to them.
	 */
	bool counts_own_losses;
};

/* Returns the stream's number. Everything is copied. */
uint32_t opd_streams_add(struct opd_streams *streams, const struct opd_stream_options *options);
/* Says which stream has the records that carry this sample id. */
void opd_streams_add_id(struct opd_streams *streams, uint32_t stream, uint64_t id);

#define OPD_STREAM_BY_ID OP_NONE

/*
 * Queues whole records, 8-aligned, of one stream or of those that their ids name. The bytes are
 * borrowed until the next release. Returns how many were taken: fewer than `size` only if the
 * last record is cut short or has an impossible length.
 */
size_t opd_streams_queue(struct opd_streams *streams, uint32_t stream, const void *records,
			 size_t size);
/* The same for one sample of a stream at which the BPF source runs. */
void opd_streams_queue_noted(struct opd_streams *streams, uint32_t stream,
			     struct opd_noted_sample sample);
/* Adds to the account of a stream's event. */
void opd_streams_tally(const struct opd_streams *streams, uint32_t stream, enum op_counter counter,
		       uint64_t value);

#endif
