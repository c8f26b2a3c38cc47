#include "libop/store/container.h"

#include <zstd.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/hash.h"
#include "libop/store/span.h"

enum {
	MAGIC_SIZE = sizeof(OP_MAGIC) - 1,
	MAX_SECTION_HEADER_SIZE = 5 * 10 + 8,
	READ_AHEAD = 4096,
	MIN_COMPRESSED_SIZE = 96,
	/* A column this long pays for a zstd block, and so an entropy table, of its own. */
	MIN_BLOCK_SIZE = 192,
};

uint32_t op_checksum(const void *bytes, size_t size)
{
	return (uint32_t)op_hash64(bytes, size);
}

struct op_error *op_error_damaged(const char *why)
{
	return op_error_new(OP_EDAMAGED, "%s", why);
}

struct op_error *op_error_malformed(const char *why)
{
	return op_error_new(OP_EMALFORMED, "%s", why);
}

size_t op_section_known_columns(uint64_t type)
{
	static const uint8_t counts[] = {
		[OP_SECTION_HEAD] = 3,	   [OP_SECTION_WINDOWS] = 1, [OP_SECTION_EVENTS] = 2,
		[OP_SECTION_CONTEXTS] = 2, [OP_SECTION_IMAGES] = 3,  [OP_SECTION_ACCOUNT] = 3,
		[OP_SECTION_COVERAGE] = 1, [OP_SECTION_SAMPLES] = 7, [OP_SECTION_STACKS] = 12,
		[OP_SECTION_ARCS] = 5,	   [OP_SECTION_SYMBOLS] = 5, [OP_SECTION_FILES] = 1,
		[OP_SECTION_LOSSES] = 1,   [OP_SECTION_FACTS] = 2,   [OP_SECTION_NOTES] = 2,
		[OP_SECTION_TOTALS] = 7,   [OP_SECTION_SUMMARY] = 7, [OP_SECTION_LOAD] = 4,
	};

	return type < OP_ARRAY_SIZE(counts) ? counts[type] : 0;
}

void op_packer_deinit(struct op_packer *packer)
{
	for (size_t i = 0; i < OP_MAX_COLUMNS; i++)
		op_vec_deinit(&packer->columns[i]);
	ZSTD_freeCCtx(op_steal(packer->zstd));
}

void op_header_write(struct op_buf *out, enum op_file_kind kind, uint32_t owner)
{
	size_t start = out->count;

	op_buf_puts(out, OP_MAGIC);
	op_buf_uint(out, OP_FORMAT_VERSION, 1);
	op_buf_uint(out, kind, 1);
	op_buf_uint(out, owner, 4);
	op_buf_uint(out, op_checksum(out->items + start, out->count - start), 4);
}

/* Returns the size of the columns themselves. */
static size_t write_column_sizes(struct op_buf *out, const struct op_packer *packer)
{
	size_t count = OP_MAX_COLUMNS, total = 0;

	while (count && !packer->columns[count - 1].count)
		count--;
	op_buf_varint(out, count);
	for (size_t i = 0; i < count; i++) {
		op_buf_varint(out, packer->columns[i].count);
		total += packer->columns[i].count;
	}
	return total;
}

static void clear_columns(struct op_packer *packer)
{
	for (size_t i = 0; i < OP_MAX_COLUMNS; i++)
		packer->columns[i].count = 0;
}

void op_columns_write(struct op_buf *out, struct op_packer *packer)
{
	write_column_sizes(out, packer);
	for (size_t i = 0; i < OP_MAX_COLUMNS; i++)
		op_buf_append(out, packer->columns[i].items, packer->columns[i].count);
	clear_columns(packer);
}

/* Columns have few long repeats, so a small window costs little and keeps the daemon small. */
static ZSTD_CCtx *compressor_create(void)
{
	ZSTD_CCtx *zstd = ZSTD_createCCtx();

	if (!zstd)
		op_out_of_memory();
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 5);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, 16);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, 14);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_chainLog, 14);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, 7);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_contentSizeFlag, 0);
	return zstd;
}

static void compress_more(ZSTD_CCtx *zstd, const struct op_buf *plain, ZSTD_EndDirective directive,
			  struct op_buf *out)
{
	ZSTD_inBuffer from = { plain->items, plain->count, 0 };
	size_t pending;

	do {
		op_vec_reserve(out, out->count + 4096);
		ZSTD_outBuffer to = { out->items, out->capacity, out->count };

		pending = ZSTD_compressStream2(zstd, &to, &from, directive);
		if (ZSTD_isError(pending))
			op_out_of_memory();
		out->count = to.pos;
	} while (from.pos < from.size || (pending && directive != ZSTD_e_continue));
}

static void compress(struct op_packer *packer, const struct op_buf *sizes, size_t plain_size,
		     struct op_buf *out)
{
	if (!packer->zstd)
		packer->zstd = compressor_create();
	ZSTD_CCtx_setPledgedSrcSize(packer->zstd, plain_size);
	compress_more(packer->zstd, sizes, ZSTD_e_continue, out);
	for (size_t i = 0; i < OP_MAX_COLUMNS; i++) {
		const struct op_buf *column = &packer->columns[i];

		compress_more(packer->zstd, column,
			      column->count >= MIN_BLOCK_SIZE ? ZSTD_e_flush : ZSTD_e_continue,
			      out);
	}
	compress_more(packer->zstd, &(struct op_buf){ 0 }, ZSTD_e_end, out);
}

bool op_section_write(struct op_buf *out, struct op_packer *packer, uint32_t type,
		      struct op_span scope)
{
	OP_AUTO_BUF sizes = { 0 };
	OP_AUTO_BUF payload = { 0 };
	size_t plain_size = write_column_sizes(&sizes, packer), start = out->count;
	uint64_t first_second = scope.start_wall_ns / OP_SECOND;
	uint64_t last_ns = OP_MAX(scope.start_wall_ns + 1, scope.end_wall_ns) - 1;

	plain_size += sizes.count;
	if (plain_size >= MIN_COMPRESSED_SIZE)
		compress(packer, &sizes, plain_size, &payload);
	bool compressed = payload.count && payload.count < plain_size;

	if (!compressed) {
		payload.count = 0;
		op_columns_write(&payload, packer);
	}
	clear_columns(packer);
	op_buf_varint(out, type);
	op_buf_varint(out, payload.count);
	op_buf_varint(out, compressed ? plain_size : 0);
	op_buf_varint(out, first_second);
	op_buf_varint(out, scope.end_wall_ns ? last_ns / OP_SECOND - first_second + 1 : 0);
	op_buf_uint(out, op_checksum(payload.items, payload.count), 4);
	op_buf_uint(out, op_checksum(out->items + start, out->count - start), 4);
	op_buf_append(out, payload.items, payload.count);
	return plain_size <= OP_MAX_SECTION_SIZE;
}

void op_unpacker_deinit(struct op_unpacker *unpacker)
{
	op_vec_deinit(&unpacker->ahead);
	op_vec_deinit(&unpacker->plain);
	ZSTD_freeDCtx(op_steal(unpacker->zstd));
}

struct op_input op_input_over(struct op_unpacker *unpacker, int fd, uint64_t start, uint64_t end)
{
	unpacker->ahead.count = 0;
	return (struct op_input){ unpacker, fd, start, OP_MAX(start, end) };
}

struct op_error *op_input_peek(struct op_input *input, uint64_t offset, size_t size,
			       struct op_cursor *ret)
{
	struct op_unpacker *unpacker = input->unpacker;
	struct op_buf *ahead = &unpacker->ahead;
	uint64_t left = offset < input->end ? input->end - offset : 0;

	size = (size_t)OP_MIN(size, left);
	if (!ahead->count || offset < unpacker->ahead_offset ||
	    offset + size > unpacker->ahead_offset + ahead->count) {
		size_t wanted = (size_t)OP_MIN(size + READ_AHEAD, left);
		ssize_t got = 1;

		op_vec_reserve(ahead, wanted + 1);
		unpacker->ahead_offset = offset;
		for (ahead->count = 0; got && ahead->count < wanted; ahead->count += (size_t)got) {
			got = TEMP_FAILURE_RETRY(pread(input->fd, ahead->items + ahead->count,
						       wanted - ahead->count,
						       (off_t)(offset + ahead->count)));
			if (got < 0)
				return op_error_errno("it cannot be read");
		}
	}
	size_t skipped = (size_t)(offset - unpacker->ahead_offset);

	*ret = op_cursor_over(ahead->items + skipped, OP_MIN(size, ahead->count - skipped));
	return NULL;
}

struct op_error *op_header_read(struct op_input *input, enum op_file_kind kind, uint32_t *ret_owner)
{
	struct op_cursor header = { 0 };

	OP_TRY(op_input_peek(input, input->position, OP_HEADER_SIZE, &header));
	const void *magic = op_cursor_bytes(&header, MAGIC_SIZE);
	uint8_t version = op_cursor_u8(&header), found_kind = op_cursor_u8(&header);

	*ret_owner = op_cursor_u32(&header);
	uint32_t checksum = op_cursor_u32(&header);

	if (header.failed)
		return op_error_damaged("it is cut short");
	if (memcmp(magic, OP_MAGIC, MAGIC_SIZE) != 0 ||
	    checksum != op_checksum(header.bytes, OP_HEADER_SIZE - 4))
		return op_error_damaged("its header is damaged");
	if (version > OP_FORMAT_VERSION)
		return op_error_new(
			OP_ENEWER,
			"it has format version %u, and this release reads up to version %u; use a newer oplens",
			version, OP_FORMAT_VERSION);
	if (found_kind != kind)
		return op_error_damaged("it is another kind of file");
	input->position += OP_HEADER_SIZE;
	return NULL;
}

static uint64_t seconds_to_ns(uint64_t seconds)
{
	return seconds > UINT64_MAX / OP_SECOND ? UINT64_MAX : seconds * OP_SECOND;
}

struct op_error *op_section_next(struct op_input *input, struct op_section *ret)
{
	struct op_cursor header = { 0 };

	OP_TRY(op_input_peek(input, input->position, MAX_SECTION_HEADER_SIZE, &header));
	ret->type = op_cursor_varint(&header);
	ret->size = op_cursor_varint(&header);
	ret->plain_size = op_cursor_varint(&header);
	uint64_t first_second = op_cursor_varint(&header), seconds = op_cursor_varint(&header);

	ret->checksum = op_cursor_u32(&header);
	uint32_t checksum = op_cursor_u32(&header);

	if (header.failed)
		return op_error_damaged("it is cut short");
	if (checksum != op_checksum(header.bytes, header.position - 4))
		return op_error_damaged("a section's header is damaged");
	ret->start = input->position;
	ret->offset = input->position + header.position;
	if (ret->size > input->end - ret->offset)
		return op_error_damaged("it is cut short");
	if (ret->type % 2 == 0 && ret->type > OP_SECTION_LAST_REQUIRED)
		return op_error_new(
			OP_ENEWER,
			"it has a section of type %llu, from a newer format; use a newer oplens",
			(unsigned long long)ret->type);
	ret->scope = seconds ? (struct op_span){ seconds_to_ns(first_second),
						 seconds_to_ns(first_second + seconds) } :
			       (struct op_span){ 0, UINT64_MAX };
	input->position = ret->offset + ret->size;
	return NULL;
}

bool op_columns_read(struct op_cursor plain, struct op_cursor ret[OP_MAX_COLUMNS])
{
	uint64_t sizes[OP_MAX_COLUMNS] = { 0 }, count = op_cursor_varint(&plain);

	for (uint64_t i = 0; i < count && !plain.failed; i++) {
		uint64_t *size = &sizes[OP_MIN(i, OP_MAX_COLUMNS - 1)];

		if (__builtin_add_overflow(*size, op_cursor_varint(&plain), size))
			plain.failed = true;
	}
	for (size_t i = 0; i < OP_MAX_COLUMNS; i++)
		ret[i] = op_cursor_slice(&plain, sizes[i]);
	return !plain.failed;
}

bool op_columns_failed(const struct op_cursor columns[OP_MAX_COLUMNS])
{
	for (size_t i = 0; i < OP_MAX_COLUMNS; i++)
		if (columns[i].failed)
			return true;
	return false;
}

bool op_columns_are_newer(uint64_t type, const struct op_cursor columns[OP_MAX_COLUMNS])
{
	for (size_t i = op_section_known_columns(type); i < OP_MAX_COLUMNS; i++)
		if (op_cursor_left(&columns[i]))
			return true;
	return false;
}

struct op_error *op_section_load(struct op_input *input, const struct op_section *section,
				 struct op_cursor ret[OP_MAX_COLUMNS])
{
	struct op_unpacker *unpacker = input->unpacker;
	struct op_cursor payload = { 0 };

	if (section->size > OP_MAX_SECTION_SIZE || section->plain_size > OP_MAX_SECTION_SIZE)
		return op_error_malformed("a section is larger than the limit of 64 MiB");
	OP_TRY(op_input_peek(input, section->offset, (size_t)section->size, &payload));
	if (payload.size != section->size ||
	    op_checksum(payload.bytes, payload.size) != section->checksum)
		return op_error_damaged("a checksum does not match");
	if (!ret)
		return NULL;
	if (section->plain_size) {
		size_t size = (size_t)section->plain_size;

		if (!unpacker->zstd)
			unpacker->zstd = ZSTD_createDCtx();
		if (!unpacker->zstd)
			op_out_of_memory();
		op_vec_reserve(&unpacker->plain, size);
		if (ZSTD_decompressDCtx(unpacker->zstd, unpacker->plain.items, size, payload.bytes,
					payload.size) != size)
			return op_error_malformed("a section cannot be decompressed");
		payload = op_cursor_over(unpacker->plain.items, size);
	}
	return op_columns_read(payload, ret) ? NULL : op_error_malformed("a section is malformed");
}
