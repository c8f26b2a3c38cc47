#include "daemon/source/import/perf_leak.h"

#include "daemon/source/perf/decode.h"

#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

enum { KSYMBOL_NAME_OFFSET = 24 };

/* The decoder sees through the flag, but perf did not, and has put the false id in its table. */
static void doubt_build_id(struct opd_perf_header *header, const struct opd_perf_record *record)
{
	struct perf_event_attr attr =
		opd_perf_event_of(header, record->bytes, record->header.size)->attr;
	struct opd_record real, as_perf_saw_it;

	if (!opd_perf_decode(&attr, record->bytes, record->header.size, &real) ||
	    real.mmap.build_id.size)
		return;
	attr.build_id = 1;

	struct opd_perf_binary *listed = opd_perf_binary_find(header, real.mmap.path);

	if (listed && opd_perf_decode(&attr, record->bytes, record->header.size, &as_perf_saw_it))
		listed->doubtful |= op_id_equal(&listed->build_id, &as_perf_saw_it.mmap.build_id);
}

/* The record's own id cannot be found, so the trailer is that of the event that asks for these. */
static void undo_growth(const struct opd_perf_header *header, struct opd_perf_record *record,
			struct op_buf *space)
{
	struct op_cursor cursor = op_cursor_over(record->bytes, record->header.size);

	op_cursor_seek(&cursor, KSYMBOL_NAME_OFFSET);
	op_cursor_string(&cursor);
	op_for_each (event, &header->events) {
		size_t trailer_words =
			(size_t)__builtin_popcountll(event->attr.sample_type & TRAILER_FIELDS);
		size_t size = (cursor.position + 7) / 8 * 8 + 8 * trailer_words;

		if (!event->attr.ksymbol)
			continue;
		if (!cursor.failed && event->attr.sample_id_all && size < record->header.size) {
			record->header.size = (uint16_t)size;
			space->count = 0;
			op_buf_append(space, record->bytes, size);
			memcpy(space->items, &record->header, sizeof(record->header));
			record->bytes = space->items;
		}
		return;
	}
}

void opd_perf_undo_leak(struct opd_perf_header *header, struct opd_perf_record *record,
			struct op_buf *space)
{
	if (record->header.type == PERF_RECORD_MMAP2 &&
	    (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
		doubt_build_id(header, record);
	else if (record->header.type == PERF_RECORD_KSYMBOL)
		undo_growth(header, record, space);
}
