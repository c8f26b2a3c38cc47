#include "daemon/record/stream.h"

void opd_streams_deinit(struct opd_streams *streams)
{
	op_vec_deinit(&streams->all);
	op_table_deinit(&streams->ids);
}

void opd_streams_add_id(struct opd_streams *streams, uint32_t stream, uint64_t id)
{
	if (streams->all.items[stream].attr.sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER))
		streams->layout = stream;
	op_table_row(&streams->ids, stream, { .id = id })->stream = stream;
}

uint32_t opd_streams_find(const struct opd_streams *streams, const void *record, size_t size)
{
	if (streams->all.count <= 1)
		return streams->all.count ? 0 : OP_NONE;

	uint64_t id = opd_record_id(&streams->all.items[streams->layout].attr, record, size);
	uint32_t row = op_table_find(&streams->ids, stream, { .id = id });
	struct op_cursor header = op_cursor_over(record, size);

	if (row != OP_NONE)
		return streams->ids.items[row].stream;
	/* Records that a tool made up carry no real id, and have the first stream's layout. */
	return id && op_cursor_u32(&header) == PERF_RECORD_SAMPLE ? OP_NONE : 0;
}
