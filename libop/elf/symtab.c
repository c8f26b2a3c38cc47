#include "libop/elf/symtab.h"

#include <errno.h>

#include "libop/base/file.h"
#include "libop/base/hash.h"

#define MAGIC "OPLSYMS\n"
#define MAGIC_SIZE 8
#define WHOLE_VERSION 1
/* An older reader would take a trimmed table for a whole one. */
#define FORMAT_VERSION 2
#define FLAG_TRUSTED 1
#define FLAG_TRIMMED 2
#define FLAG_PARTLY_TRUSTED 4
#define FLAG_RESTS_ON_BUILD_ID 8
#define FLAG_HAS_RICHER_PART 16
#define SEGMENT_SIZE 24
#define CHUNK_SIZE 65536

static void put_bytes(struct op_symtab_writer *writer, const void *bytes, size_t size)
{
	if (!writer->failure && size > writer->max_size - writer->size)
		writer->failure = EDQUOT;
	if (writer->failure || !size)
		return;
	writer->size += size;
	if (writer->hasher)
		op_hasher_add(writer->hasher, bytes, size);
	if (writer->fd < 0)
		op_buf_append(&writer->bytes, bytes, size);
	else if (!op_write_all(writer->fd, bytes, size))
		writer->failure = errno;
}

static void begin_block(struct op_symtab_writer *writer, enum op_symtab_block type, uint64_t size)
{
	const uint32_t words[] = { htole32(type), htole32((uint32_t)size) };

	if (!writer->failure && size > writer->max_size - writer->size)
		writer->failure = EDQUOT;
	put_bytes(writer, words, sizeof(words));
}

static void put_block(struct op_symtab_writer *writer, enum op_symtab_block type,
		      struct op_buf *contents)
{
	if (!contents->count)
		return;
	begin_block(writer, type, contents->count);
	put_bytes(writer, contents->items, contents->count);
	contents->count = 0;
}

static void flush_entries(struct op_symtab_writer *writer)
{
	put_block(writer, OP_SYMTAB_BLOCK_NAMES, &writer->names);
	put_block(writer, OP_SYMTAB_BLOCK_ENTRIES, &writer->entries);
}

void op_symtab_writer_init(struct op_symtab_writer *writer, int fd, uint64_t max_size,
			   const struct op_symtab_header *header)
{
	OP_AUTO_BUF bytes = { 0 };

	*writer = (struct op_symtab_writer){
		.fd = fd,
		.max_size = OP_MIN(max_size, OP_SYMTAB_MAX_SIZE),
		.hasher = op_hasher_create(),
	};
	op_buf_append(&bytes, MAGIC, MAGIC_SIZE);
	op_buf_uint(&bytes, header->trimmed ? FORMAT_VERSION : WHOLE_VERSION, 4);
	op_buf_uint(&bytes,
		    (header->trusted ? FLAG_TRUSTED : 0) | (header->trimmed ? FLAG_TRIMMED : 0) |
			    (header->partly_trusted ? FLAG_PARTLY_TRUSTED : 0) |
			    (header->rests_on_build_id ? FLAG_RESTS_ON_BUILD_ID : 0) |
			    (header->has_richer_part ? FLAG_HAS_RICHER_PART : 0),
		    4);
	op_buf_uint(&bytes, header->richness, 8);
	op_buf_uint(&bytes, header->id.size, 1);
	op_buf_append(&bytes, header->id.bytes, sizeof(header->id.bytes));
	put_bytes(writer, bytes.items, bytes.count);
}

void op_symtab_writer_deinit(struct op_symtab_writer *writer)
{
	uint8_t unused[OP_SYMTAB_CHECKSUM_SIZE];

	if (writer->hasher)
		op_hasher_finish(op_steal(writer->hasher), unused);
	op_vec_deinit(&writer->bytes);
	op_vec_deinit(&writer->names);
	op_vec_deinit(&writer->entries);
}

void op_symtab_put_segments(struct op_symtab_writer *writer, const struct op_segment *segments,
			    size_t count)
{
	OP_AUTO_BUF bytes = { 0 };

	for (size_t i = 0; i < count; i++) {
		op_buf_uint(&bytes, segments[i].file_offset, 8);
		op_buf_uint(&bytes, segments[i].file_size, 8);
		op_buf_uint(&bytes, segments[i].elf_vaddr, 8);
	}
	put_block(writer, OP_SYMTAB_BLOCK_SEGMENTS, &bytes);
}

void op_symtab_put_needed(struct op_symtab_writer *writer, const union op_needed *needed)
{
	OP_AUTO_BUF bytes = { 0 };

	op_for_each (page, needed) {
		op_buf_uint(&bytes, page->number, 8);
		op_buf_uint(&bytes, page->lines, 8);
	}
	put_block(writer, OP_SYMTAB_BLOCK_NEEDED, &bytes);
}

static void copy_bytes(struct op_symtab_writer *writer, const struct op_elf *elf,
		       uint64_t file_offset, uint64_t size)
{
	OP_AUTO_BUF chunk = { 0 };

	for (uint64_t at = 0; at < size && !writer->failure; at += CHUNK_SIZE)
		if (op_elf_read(elf, file_offset + at, OP_MIN(size - at, CHUNK_SIZE), CHUNK_SIZE,
				&chunk))
			put_bytes(writer, chunk.items, chunk.count);
		else
			writer->failure = EIO;
}

void op_symtab_copy_packed(struct op_symtab_writer *writer, const struct op_elf *elf,
			   const struct op_elf_section *section)
{
	if (writer->reserved)
		return;
	begin_block(writer, OP_SYMTAB_BLOCK_PACKED, section->size);
	copy_bytes(writer, elf, section->file_offset, section->size);
}

void op_symtab_copy_names(struct op_symtab_writer *writer, const struct op_elf *elf,
			  uint64_t file_offset, uint64_t size)
{
	flush_entries(writer);
	begin_block(writer, OP_SYMTAB_BLOCK_NAMES, size + 1);
	copy_bytes(writer, elf, file_offset, size);
	put_bytes(writer, "", 1);
}

void op_symtab_put(struct op_symtab_writer *writer, struct op_symtab_entry entry,
		   uint32_t name_offset)
{
	const struct op_ranges *reserved = writer->reserved;

	if (reserved && op_ranges_reach(reserved, op_ranges_find(reserved, entry.address),
					entry.address, entry.size))
		return;
	const uint64_t words[] = { htole64(entry.address),
				   htole64(entry.size | (uint64_t)name_offset << 32) };
	uint8_t *bytes = op_buf_extend(&writer->entries, OP_SYMTAB_ENTRY_SIZE);

	memcpy(bytes, words, sizeof(words));
	bytes[16] = entry.kind;
	bytes[17] = entry.binding;
	if (writer->entries.count + writer->names.count >= CHUNK_SIZE)
		flush_entries(writer);
}

void op_symtab_put_named(struct op_symtab_writer *writer, struct op_symtab_entry entry,
			 const char *name)
{
	/* Waiting entries refer to a copied table, which the new names would displace. */
	if (!writer->names.count)
		flush_entries(writer);
	uint32_t name_offset = (uint32_t)writer->names.count;

	op_buf_string(&writer->names, name);
	op_symtab_put(writer, entry, name_offset);
}

static void put_entries(struct op_symtab_writer *writer, const struct op_symtab *table)
{
	struct op_symtab_entry entry;

	/* The source file that was named last is not that of these. */
	op_symtab_put_named(writer, (struct op_symtab_entry){ .kind = OP_SYMTAB_FILE }, "");
	for (struct op_symtab_reader reader = { .blocks = table->blocks };
	     op_symtab_next(&reader, &entry);)
		op_symtab_put_named(writer, entry, entry.name);
}

void op_symtab_put_table(struct op_symtab_writer *writer, const struct op_symtab *table)
{
	put_entries(writer, table);
	begin_block(writer, OP_SYMTAB_BLOCK_SEGMENTS, table->segments.size);
	put_bytes(writer, table->segments.bytes, table->segments.size);
	if (!table->packed.size)
		return;
	begin_block(writer, OP_SYMTAB_BLOCK_PACKED, table->packed.size);
	put_bytes(writer, table->packed.bytes, table->packed.size);
}

struct op_error *op_symtab_finish(struct op_symtab_writer *writer)
{
	uint8_t checksum[OP_SYMTAB_CHECKSUM_SIZE];

	flush_entries(writer);
	op_hasher_finish(op_steal(writer->hasher), checksum);
	put_bytes(writer, checksum, sizeof(checksum));
	if (writer->failure == EDQUOT && writer->max_size == OP_SYMTAB_MAX_SIZE)
		return op_error_new(EFBIG, "its symbols take more than 512 MiB");
	return writer->failure ? op_error_new(writer->failure, "%s", strerror(writer->failure)) :
				 NULL;
}

struct op_error *op_symtab_parse_header(const void *bytes, size_t size,
					struct op_symtab_header *ret)
{
	struct op_cursor cursor = op_cursor_over(bytes, size);
	const void *magic = op_cursor_bytes(&cursor, MAGIC_SIZE);
	uint32_t version = op_cursor_u32(&cursor);
	uint32_t flags = op_cursor_u32(&cursor);

	ret->trusted = flags & FLAG_TRUSTED;
	ret->partly_trusted = flags & FLAG_PARTLY_TRUSTED;
	ret->rests_on_build_id = flags & FLAG_RESTS_ON_BUILD_ID;
	ret->has_richer_part = flags & FLAG_HAS_RICHER_PART;
	ret->trimmed = flags & FLAG_TRIMMED;
	ret->richness = op_cursor_u64(&cursor);
	uint8_t id_size = op_cursor_u8(&cursor);
	const void *id = op_cursor_bytes(&cursor, sizeof(ret->id.bytes));

	if (!magic || !id || memcmp(magic, MAGIC, MAGIC_SIZE) != 0)
		return op_error_new(EBADMSG, "it is not a table of kept symbols");
	if (version > FORMAT_VERSION)
		return op_error_new(ENOTSUP, "it has format %u, which needs a newer oplens",
				    version);
	ret->id = op_id_from_bytes(id, id_size);
	return NULL;
}

static uint32_t next_block(struct op_cursor *blocks, struct op_cursor *ret)
{
	uint32_t type = op_cursor_u32(blocks);

	*ret = op_cursor_slice(blocks, op_cursor_u32(blocks));
	return type;
}

struct op_error *op_symtab_parse(const void *bytes, size_t size, struct op_symtab *ret)
{
	struct op_cursor cursor = op_cursor_over(bytes, size);
	uint8_t checksum[OP_SYMTAB_CHECKSUM_SIZE];

	*ret = (struct op_symtab){ 0 };
	OP_TRY(op_symtab_parse_header(bytes, size, &ret->header));
	op_cursor_seek(&cursor, OP_SYMTAB_HEADER_SIZE);
	struct op_cursor blocks =
		op_cursor_slice(&cursor, size - OP_SYMTAB_HEADER_SIZE - OP_SYMTAB_CHECKSUM_SIZE);
	const void *expected = op_cursor_bytes(&cursor, OP_SYMTAB_CHECKSUM_SIZE);

	op_hash128(bytes, size - OP_SYMTAB_CHECKSUM_SIZE, checksum);
	if (!expected || memcmp(expected, checksum, OP_SYMTAB_CHECKSUM_SIZE) != 0)
		return op_error_new(EBADMSG, "its checksum is wrong");
	for (struct op_cursor rest = blocks, block; op_cursor_left(&rest);) {
		uint32_t type = next_block(&rest, &block);

		if (rest.failed ||
		    (type == OP_SYMTAB_BLOCK_ENTRIES && block.size % OP_SYMTAB_ENTRY_SIZE) ||
		    (type == OP_SYMTAB_BLOCK_NAMES && (!block.size || block.bytes[block.size - 1])))
			return op_error_new(EBADMSG, "it holds a malformed block");
		if (type == OP_SYMTAB_BLOCK_SEGMENTS)
			ret->segments = block;
		else if (type == OP_SYMTAB_BLOCK_PACKED)
			ret->packed = block;
		else if (type == OP_SYMTAB_BLOCK_NEEDED)
			ret->needed = block;
	}
	ret->blocks = blocks;
	return NULL;
}

uint32_t op_symtab_segments(const struct op_symtab *table, struct op_segment *ret,
			    uint32_t capacity)
{
	struct op_cursor cursor = table->segments;
	uint32_t count = 0;

	for (; count < capacity && op_cursor_left(&cursor) >= SEGMENT_SIZE; count++) {
		ret[count].file_offset = op_cursor_u64(&cursor);
		ret[count].file_size = op_cursor_u64(&cursor);
		ret[count].elf_vaddr = op_cursor_u64(&cursor);
	}
	return count;
}

void op_symtab_needed(const struct op_symtab *table, union op_needed *needed)
{
	for (struct op_cursor cursor = table->needed;
	     op_cursor_left(&cursor) >= sizeof(struct op_needed_page);) {
		struct op_needed_page page = { .number = op_cursor_u64(&cursor) };

		page.lines = op_cursor_u64(&cursor);
		op_needed_add_page(needed, page);
	}
}

bool op_symtab_next_block(struct op_symtab_reader *reader)
{
	while (!op_cursor_left(&reader->entries)) {
		struct op_cursor block;

		if (!op_cursor_left(&reader->blocks))
			return false;
		uint32_t type = next_block(&reader->blocks, &block);

		if (type == OP_SYMTAB_BLOCK_NAMES)
			reader->names = block;
		else if (type == OP_SYMTAB_BLOCK_ENTRIES)
			reader->entries = block;
	}
	return true;
}
