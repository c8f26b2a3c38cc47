#include "daemon/import/perf_leak.h"

#include "daemon/source/record.h"

#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

enum { MMAP2_IDENTITY_OFFSET = 40, KSYMBOL_NAME_OFFSET = 24, MAX_ID_SIZE = 20, MINOR_BITS = 20 };

/*
 * perf inject writes true build-ids for events that never asked for any, so the bytes must decide.
 * A build-id's size lies where the major number does, and its random bytes where the minor number
 * and the inode's generation have zeros.
 */
static bool holds_device_and_inode(const struct opd_perf_record *record)
{
	struct op_cursor cursor = op_cursor_over(record->bytes, record->header.size);

	op_cursor_seek(&cursor, MMAP2_IDENTITY_OFFSET);

	uint32_t major = op_cursor_u32(&cursor), minor = op_cursor_u32(&cursor);

	op_cursor_u64(&cursor); /* the inode */

	uint64_t generation = op_cursor_u64(&cursor);

	return !cursor.failed && (!major || major > MAX_ID_SIZE ||
				  (minor >> MINOR_BITS == 0 && generation >> 32 == 0));
}

static void rewrite(struct opd_perf_record *record, struct op_buf *space)
{
	space->count = 0;
	op_buf_append(space, record->bytes, record->header.size);
	memcpy(space->items, &record->header, sizeof(record->header));
	record->bytes = space->items;
}

static void undo_build_id(struct opd_perf_header *header, struct opd_perf_record *record,
			  struct op_buf *space)
{
	const struct perf_event_attr *attr =
		&opd_perf_event_of(header, record->bytes, record->header.size)->attr;
	struct opd_record leaked;

	if (attr->build_id || !holds_device_and_inode(record) ||
	    !opd_record_decode(attr, record->bytes, record->header.size, &leaked))
		return;

	struct opd_perf_binary *listed = opd_perf_binary_find(header, leaked.mmap.path);

	if (listed && op_id_equal(&listed->build_id, &leaked.mmap.build_id))
		listed->doubtful = true;
	record->header.misc &= (uint16_t)~PERF_RECORD_MISC_MMAP_BUILD_ID;
	rewrite(record, space);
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
			rewrite(record, space);
		}
		return;
	}
}

void opd_perf_undo_leak(struct opd_perf_header *header, struct opd_perf_record *record,
			struct op_buf *space)
{
	if (record->header.type == PERF_RECORD_MMAP2 &&
	    (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
		undo_build_id(header, record, space);
	else if (record->header.type == PERF_RECORD_KSYMBOL)
		undo_growth(header, record, space);
}
