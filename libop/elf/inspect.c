#include "libop/elf/inspect.h"

#include <errno.h>
#include <sys/stat.h>

#include "libop/base/file.h"
#include "libop/elf/sparse.h"

#define MAX_NOTE_BYTES 65536
#define MAX_NOTE_RUNS 64
#define MAX_HASHED_BYTES (UINT64_C(4) << 30)

static void skip_padding(struct op_cursor *cursor, size_t align)
{
	op_cursor_bytes(cursor, -cursor->position & (align - 1));
}

/* Linkers that were to fill the id in later leave zeros, which many builds would share. */
static bool is_blank(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (bytes[i])
			return false;
	return true;
}

static struct op_id find_build_id(const struct op_elf *elf, struct op_cursor cursor, size_t align)
{
	while (op_cursor_left(&cursor)) {
		uint32_t name_size = op_elf_u32(elf, &cursor);
		uint32_t size = op_elf_u32(elf, &cursor);
		uint32_t type = op_elf_u32(elf, &cursor);
		const void *name = op_cursor_bytes(&cursor, name_size);

		skip_padding(&cursor, align);
		const uint8_t *bytes = op_cursor_bytes(&cursor, size);

		if (name && bytes && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    !memcmp(name, "GNU", 4) && !is_blank(bytes, size))
			return op_id_from_bytes(bytes, size);
		skip_padding(&cursor, align);
	}
	return (struct op_id){ 0 };
}

struct op_id op_elf_notes_build_id(const void *notes, size_t size)
{
	const struct op_elf native = { .big_endian = __BYTE_ORDER == __BIG_ENDIAN };

	return find_build_id(&native, op_cursor_over(notes, size), 4);
}

static struct op_id read_build_id(const struct op_elf *elf, uint64_t file_offset, uint64_t size,
				  uint64_t align)
{
	OP_AUTO_BUF notes = { 0 };

	op_elf_read(elf, file_offset, OP_MIN(size, MAX_NOTE_BYTES), MAX_NOTE_BYTES, &notes);
	struct op_cursor cursor = op_cursor_over(notes.items, notes.count);
	struct op_id id = find_build_id(elf, cursor, 4);

	/* Some linkers merge notes of both alignments into one segment. */
	return !id.size && align == 8 ? find_build_id(elf, cursor, 8) : id;
}

struct op_id op_elf_build_id(struct op_elf *elf)
{
	struct op_id id = { 0 };
	unsigned runs = 0;

	op_for_each (header, &elf->headers)
		if (!id.size && header->type == PT_NOTE && runs++ < MAX_NOTE_RUNS)
			id = read_build_id(elf, header->file_offset, header->file_size,
					   header->align);
	if (id.size)
		return id;
	/* Modules have no segments, and Go's linker leaves this note out of PT_NOTE. */
	op_elf_load_sections(elf);
	op_for_each (section, &elf->sections)
		if (!id.size && section->type == SHT_NOTE && runs++ < MAX_NOTE_RUNS)
			id = read_build_id(elf, section->file_offset, section->size, 4);
	return id;
}

uint32_t op_elf_segments(const struct op_elf *elf, struct op_segment ret[OP_MAX_SEGMENTS])
{
	uint32_t count = 0;

	op_for_each (header, &elf->headers)
		if (header->type == PT_LOAD && header->file_size && count < OP_MAX_SEGMENTS)
			ret[count++] = (struct op_segment){
				.file_offset = header->file_offset,
				.file_size = header->file_size,
				.elf_vaddr = header->elf_vaddr,
			};
	return count;
}

void op_elf_describe(struct op_elf *elf, struct op_elf_info *ret)
{
	memset(ret, 0, sizeof(*ret));
	ret->build_id = op_elf_build_id(elf);
	ret->machine = elf->machine;
	ret->address_size = elf->address_size;
	ret->segment_count = op_elf_segments(elf, ret->segments);
}

struct op_error *op_elf_inspect(int fd, struct op_elf_info *ret)
{
	OP_AUTO_ELF elf = { 0 };

	memset(ret, 0, sizeof(*ret));
	OP_TRY(op_elf_init(&elf, fd));
	op_elf_describe(&elf, ret);
	return NULL;
}

struct op_error *op_file_content_id(int fd, struct op_id *ret)
{
	struct stat status;

	*ret = (struct op_id){ 0 };
	if (fstat(fd, &status))
		return op_error_errno("cannot read it");
	uint64_t size = (uint64_t)status.st_size;

	if (size > MAX_HASHED_BYTES)
		return op_error_new(EFBIG, "it has no build-id and is over 4 GiB; link it with "
					   "--build-id");
	struct op_hasher *hasher = op_hasher_create();
	struct op_error *error =
		op_hash_range(hasher, fd, 0, size, -1) ? NULL : op_error_errno("cannot read it");
	struct op_id id = { .size = 16 };

	op_hasher_finish(hasher, id.bytes);
	if (!error)
		*ret = id;
	return error;
}
