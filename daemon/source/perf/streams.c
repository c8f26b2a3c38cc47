#include "daemon/source/perf/streams.h"

/* Flags in the stream's number of a queued record. */
#define HAS_NOTES (UINT32_C(1) << 31)
#define HAS_LOST_NOTES (UINT32_C(1) << 30)

/* Software events take the option, and ignore it. */
static bool may_be_precise(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;
}

static uint64_t without_notes(struct opd_streams *streams, uint64_t lost)
{
	uint64_t notes = streams->lost_notes ?
				 OP_MIN(lost, *streams->lost_notes - streams->lost_notes_seen) :
				 0;

	streams->lost_notes_seen += notes;
	return lost - notes;
}

static bool decode(void *context, const struct opd_raw_record *raw, struct opd_record *ret)
{
	struct opd_streams *streams = context;
	size_t notes_size = raw->stream & HAS_NOTES ? opd_notes_measure(raw->bytes, raw->size) : 0;

	ret->stream = raw->stream & ~(HAS_NOTES | HAS_LOST_NOTES);

	const struct opd_stream *stream = &streams->all.items[ret->stream];

	ret->event = stream->event;
	if (!opd_perf_decode(&stream->attr, (const uint8_t *)raw->bytes + notes_size,
			     raw->size - notes_size, ret))
		return false;
	if (ret->type == PERF_RECORD_SAMPLE) {
		ret->sample.setup = stream->setup;
		ret->sample.setup.is_shed |= (raw->stream & HAS_LOST_NOTES) != 0;
		if (ret->misc & PERF_RECORD_MISC_EXACT_IP)
			ret->sample.setup.is_precise = may_be_precise(&stream->attr);
		return !(raw->stream & HAS_NOTES) ||
		       opd_notes_decode(raw->bytes, notes_size, streams->pieces, &ret->sample);
	}
	/* Not LOST_SAMPLES: PERF_FORMAT_LOST leaves out what the PMU dropped. */
	if (ret->type == PERF_RECORD_LOST && stream->counts_own_losses)
		ret->lost = 0;
	else if (ret->type == PERF_RECORD_LOST && stream->event != OP_NONE)
		ret->lost = without_notes(streams, ret->lost);
	return true;
}

void opd_streams_init(struct opd_streams *streams, struct opd_pipeline *pipeline)
{
	*streams = (struct opd_streams){
		pipeline, opd_pipeline_add_source(pipeline, (struct opd_source){ decode, streams })
	};
}

void opd_streams_deinit(struct opd_streams *streams)
{
	op_vec_deinit(&streams->all);
	op_table_deinit(&streams->ids);
}

uint32_t opd_streams_add(struct opd_streams *streams, const struct opd_stream_options *options)
{
	const struct perf_event_attr *attr = options->attr;
	struct opd_stream stream = {
		.attr = *attr,
		.event = options->event ?
				 opd_pipeline_add_event(streams->pipeline, options->event) :
				 OP_NONE,
		.setup = { .max_callchain = attr->sample_max_stack,
			   .is_precise = attr->precise_ip && may_be_precise(attr),
			   .is_shed = options->sheds_stacks,
			   .wants_user_regs = attr->sample_type & PERF_SAMPLE_REGS_USER,
			   .omits_user_chain = attr->exclude_callchain_user,
			   .omits_kernel_chain = attr->exclude_callchain_kernel },
		.counts_own_losses = options->counts_own_losses,
	};

	op_vec_push(&streams->all, stream);
	return (uint32_t)streams->all.count - 1;
}

void opd_streams_add_id(struct opd_streams *streams, uint32_t stream, uint64_t id)
{
	if (streams->all.items[stream].attr.sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER))
		streams->layout = stream;
	op_table_row(&streams->ids, stream, { .id = id })->stream = stream;
}

/* The stream that a record's id names; OP_NONE for a sample with an id that none has. */
static uint32_t find_stream(const struct opd_streams *streams, const void *record, size_t size)
{
	if (streams->all.count <= 1)
		return streams->all.count ? 0 : OP_NONE;

	uint64_t id = opd_perf_record_id(&streams->all.items[streams->layout].attr, record, size);
	uint32_t row = op_table_find(&streams->ids, stream, { .id = id });
	struct op_cursor header = op_cursor_over(record, size);

	if (row != OP_NONE)
		return streams->ids.items[row].stream;
	/* Records that a tool made up carry no real id, and have the first stream's layout. */
	return id && op_cursor_u32(&header) == PERF_RECORD_SAMPLE ? OP_NONE : 0;
}

size_t opd_streams_queue(struct opd_streams *streams, uint32_t stream, const void *records,
			 size_t size)
{
	struct perf_event_header header;
	size_t taken = 0;

	for (; size - taken >= sizeof(header); taken += header.size) {
		const char *bytes = (const char *)records + taken;

		memcpy(&header, bytes, sizeof(header));
		if (header.size < sizeof(header) || header.size > size - taken)
			break;

		uint32_t own = stream == OPD_STREAM_BY_ID ?
				       find_stream(streams, bytes, header.size) :
				       stream;

		if (own == OP_NONE || (header.type == PERF_RECORD_SAMPLE && taken % 8)) {
			opd_pipeline_count_malformed(streams->pipeline, header.type, OP_NONE);
			continue;
		}

		uint64_t time_ns =
			opd_perf_record_time(&streams->all.items[own].attr, bytes, header.size);

		opd_pipeline_add(streams->pipeline,
				 (struct opd_raw_record){ bytes, time_ns, header.size,
							  streams->source, own });
	}
	return taken;
}

void opd_streams_queue_noted(struct opd_streams *streams, uint32_t stream,
			     struct opd_noted_sample sample)
{
	size_t notes_size = opd_notes_measure(sample.bytes, sample.size);
	struct opd_raw_record raw = {
		.bytes = sample.bytes,
		.time_ns =
			opd_perf_record_time(&streams->all.items[stream].attr,
					     sample.bytes + notes_size, sample.size - notes_size),
		.size = sample.size & 0xffffff,
		.source = streams->source,
		.stream = stream | HAS_NOTES | (sample.has_lost_notes ? HAS_LOST_NOTES : 0),
	};

	opd_pipeline_add(streams->pipeline, raw);
}

void opd_streams_tally(const struct opd_streams *streams, uint32_t stream, enum op_counter counter,
		       uint64_t value)
{
	opd_pipeline_tally(streams->pipeline, streams->all.items[stream].event, counter, value);
}
