#include "daemon/source/import/perf_reader.h"

#define HEADER_SIZE sizeof(struct perf_event_header)
#define UNPACK_SIZE ((size_t)128 << 10)

void opd_perf_reader_init(struct opd_perf_reader *reader, struct opd_input *input,
			  uint64_t data_end)
{
	*reader = (struct opd_perf_reader){ .input = input, .data_end = data_end };
}

void opd_perf_reader_deinit(struct opd_perf_reader *reader)
{
	ZSTD_freeDCtx(op_steal(reader->zstd));
	op_vec_deinit(&reader->plain);
}

static bool stop(struct opd_perf_reader *reader, enum opd_perf_end end)
{
	reader->end = end;
	return false;
}

static bool is_possible(const struct perf_event_header *header)
{
	return header->type && header->type < OPD_PERF_IMPOSSIBLE_TYPE &&
	       header->size >= HEADER_SIZE &&
	       (header->type >= OPD_PERF_FIRST_OWN_TYPE || header->size % 8 == 0);
}

static bool unpack_more(struct opd_perf_reader *reader)
{
	struct op_buf *plain = &reader->plain;

	op_vec_splice(plain, 0, reader->plain_start, 0);
	reader->plain_start = 0;
	op_vec_reserve(plain, plain->count + UNPACK_SIZE);

	ZSTD_outBuffer out = { plain->items + plain->count, UNPACK_SIZE, 0 };

	if (ZSTD_isError(ZSTD_decompressStream(reader->zstd, &out, &reader->packed)))
		return stop(reader, OPD_PERF_DAMAGED);
	plain->count += out.pos;
	reader->may_have_more = reader->packed.pos < reader->packed.size || out.pos == out.size;
	return true;
}

/* A record may begin in one compressed record and end in a later one. */
static bool next_unpacked(struct opd_perf_reader *reader, struct opd_perf_record *ret)
{
	do {
		size_t size = reader->plain.count - reader->plain_start;

		if (size < HEADER_SIZE)
			continue;
		ret->bytes = reader->plain.items + reader->plain_start;
		memcpy(&ret->header, ret->bytes, HEADER_SIZE);
		if (!is_possible(&ret->header))
			return stop(reader, OPD_PERF_DAMAGED);
		if (ret->header.size <= size) {
			reader->plain_start += ret->header.size;
			return true;
		}
	} while (reader->may_have_more && unpack_more(reader));
	return false;
}

static bool next_stored(struct opd_perf_reader *reader, struct opd_perf_record *ret)
{
	struct opd_input *input = reader->input;
	bool ends_with_input = reader->data_end == UINT64_MAX;

	if (input->position >= reader->data_end || (ends_with_input && !opd_input_peek(input, 1)))
		return stop(reader, reader->plain.count > reader->plain_start ? OPD_PERF_CUT :
										OPD_PERF_WHOLE);
	if (!(ret->bytes = opd_input_peek(input, HEADER_SIZE)))
		return stop(reader, OPD_PERF_CUT);
	memcpy(&ret->header, ret->bytes, HEADER_SIZE);
	if (!is_possible(&ret->header) || ret->header.size > reader->data_end - input->position)
		return stop(reader, OPD_PERF_DAMAGED);
	if (!(ret->bytes = opd_input_peek(input, ret->header.size)))
		return stop(reader, OPD_PERF_CUT);
	return opd_input_skip(input, ret->header.size);
}

static void begin_unpacking(struct opd_perf_reader *reader, uint32_t type, struct op_cursor body)
{
	uint64_t size = type == OPD_PERF_COMPRESSED2 ? op_cursor_u64(&body) : op_cursor_left(&body);
	struct op_cursor packed = op_cursor_slice(&body, size);

	if (!reader->zstd && !(reader->zstd = ZSTD_createDCtx()))
		op_out_of_memory();
	if (packed.failed)
		stop(reader, OPD_PERF_DAMAGED);
	reader->packed = (ZSTD_inBuffer){ packed.bytes, packed.size, 0 };
	reader->may_have_more = packed.size > 0;
}

/* Returns whether the record is one to show as it is. */
static bool open_record(struct opd_perf_reader *reader, struct opd_perf_record *record)
{
	uint32_t type = record->header.type;
	struct op_cursor body =
		op_cursor_over(record->bytes + HEADER_SIZE, record->header.size - HEADER_SIZE);

	if (type == OPD_PERF_COMPRESSED || type == OPD_PERF_COMPRESSED2) {
		begin_unpacking(reader, type, body);
		return false;
	}
	if (type != OPD_PERF_TRACING_DATA && type != OPD_PERF_AUXTRACE)
		return true;
	/* Skipping moves the window, so only the header is left to show. */
	if (!opd_input_skip(reader->input,
			    op_cursor_uint(&body, type == OPD_PERF_AUXTRACE ? 8 : 4)))
		return stop(reader, OPD_PERF_CUT);
	record->header.size = HEADER_SIZE;
	record->bytes = (const uint8_t *)&record->header;
	return true;
}

bool opd_perf_reader_next(struct opd_perf_reader *reader, struct opd_perf_record *ret)
{
	while (reader->end == OPD_PERF_READING) {
		if (reader->zstd && next_unpacked(reader, ret))
			return true;
		if (reader->end == OPD_PERF_READING && next_stored(reader, ret) &&
		    open_record(reader, ret))
			return true;
	}
	return false;
}
