#include "daemon/source/import/perf_group.h"

#define HEADER_SIZE sizeof(struct perf_event_header)
#define BEFORE_TID (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)
#define BEFORE_ID (BEFORE_TID | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define BEFORE_PERIOD (BEFORE_ID | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define BEFORE_VALUES (BEFORE_PERIOD | PERF_SAMPLE_PERIOD)
#define TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

static size_t words(uint64_t bits)
{
	return 8 * (size_t)__builtin_popcountll(bits);
}

static size_t offset_after(const struct perf_event_attr *attr, uint64_t fields)
{
	return HEADER_SIZE + words(attr->sample_type & fields);
}

static void append_copy(const struct perf_event_attr *attr, const struct opd_perf_record *sample,
			uint64_t id, uint64_t period, struct op_buf *ret)
{
	size_t start = ret->count, values = offset_after(attr, BEFORE_VALUES);
	struct perf_event_header header = sample->header;

	op_buf_append(ret, sample->bytes, offset_after(attr, BEFORE_PERIOD));
	op_buf_uint(ret, period, 8);
	op_buf_append(ret, sample->bytes + values, header.size - values);
	header.size = (uint16_t)(ret->count - start);
	memcpy(ret->items + start, &header, HEADER_SIZE);
	if (attr->sample_type & PERF_SAMPLE_IDENTIFIER)
		memcpy(ret->items + start + HEADER_SIZE, &id, sizeof(id));
	if (attr->sample_type & PERF_SAMPLE_ID)
		memcpy(ret->items + start + offset_after(attr, BEFORE_ID), &id, sizeof(id));
}

void opd_perf_group_expand(struct opd_perf_groups *groups, const struct perf_event_attr *attr,
			   const struct opd_perf_record *sample, struct op_buf *ret)
{
	struct op_cursor cursor = op_cursor_over(sample->bytes, sample->header.size);
	bool is_group = attr->read_format & PERF_FORMAT_GROUP;
	uint64_t task = 0;

	if (attr->inherit && (attr->sample_type & PERF_SAMPLE_TID)) {
		op_cursor_seek(&cursor, offset_after(attr, BEFORE_TID));
		task = op_cursor_u64(&cursor);
	}
	op_cursor_seek(&cursor, offset_after(attr, BEFORE_VALUES));

	uint64_t count = is_group ? op_cursor_u64(&cursor) : 1;

	op_cursor_bytes(&cursor, is_group ? words(attr->read_format & TIMES) : 0);
	for (cursor.failed |= count > OPD_PERF_MAX_GROUP; count && !cursor.failed; count--) {
		uint64_t value = op_cursor_u64(&cursor);

		op_cursor_bytes(&cursor, is_group ? 0 : words(attr->read_format & TIMES));

		uint64_t id = op_cursor_u64(&cursor);

		op_cursor_bytes(&cursor, words(attr->read_format & PERF_FORMAT_LOST));
		cursor.failed |= !(attr->sample_type & PERF_SAMPLE_PERIOD) &&
				 sample->header.size > UINT16_MAX - 8;
		if (cursor.failed)
			break;

		struct opd_perf_counter *counter =
			op_table_row(&groups->counters, value, { .id = id, .task = task });

		if (value > counter->value)
			append_copy(attr, sample, id, value - counter->value, ret);
		counter->value = value;
	}
	/* A sample with no body goes into the account as one that could not be read. */
	if (cursor.failed)
		op_buf_append(ret,
			      &(struct perf_event_header){ PERF_RECORD_SAMPLE, 0, HEADER_SIZE },
			      HEADER_SIZE);
}
