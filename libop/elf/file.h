/*
 * An ELF file of either class and byte order. libelf reads its headers. Their contents are read a
 * part at a time, since libelf loads a section whole, and with pread(), since the file may shrink
 * at any moment and a mapping would then fault.
 */
#ifndef OP_ELF_FILE_H
#define OP_ELF_FILE_H

#include <gelf.h>

#include "libop/base/buf.h"
#include "libop/base/cursor.h"
#include "libop/base/error.h"

struct op_elf_header {
	uint64_t file_offset, file_size, elf_vaddr, align;
	uint32_t type, flags;
};

struct op_elf_section {
	const char *name;
	uint64_t flags, elf_vaddr, file_offset, size;
	uint32_t type, link, info;
};

struct op_elf {
	int fd; /* borrowed */
	uint64_t file_size, entry_vaddr;
	uint16_t type, machine;
	uint8_t address_size;
	bool big_endian;
	OP_VEC(struct op_elf_header) headers; /* the program's */
	OP_VEC(struct op_elf_section) sections;
	struct op_buf section_names;
	uint64_t section_table_offset, section_table_size;
};

/* Reads the program headers. Fails with ENOEXEC if the file is not ELF. `*elf` starts zeroed. */
OP_MUST_CHECK struct op_error *op_elf_init(struct op_elf *elf, int fd);
void op_elf_deinit(struct op_elf *elf);
#define OP_AUTO_ELF OP_CLEANUP(op_elf_deinit) struct op_elf

/* Fills `sections`, once. False if the table is there but cannot be read; it is then empty. */
bool op_elf_load_sections(struct op_elf *elf);
/* The first that has contents in the file, or NULL. */
const struct op_elf_section *op_elf_section_named(const struct op_elf *elf, const char *name);
const struct op_elf_section *op_elf_section_of_type(const struct op_elf *elf, uint32_t type);
const struct op_elf_header *op_elf_header_of_type(const struct op_elf *elf, uint32_t type);

/* The file as libelf has it, or NULL. Whatever that is asked for stays in memory until its end. */
Elf *op_elf_begin(const struct op_elf *elf);
void op_elf_end(Elf **handle);
#define OP_AUTO_LIBELF OP_CLEANUP(op_elf_end) Elf
/* Puts entries that were read from the file in this machine's byte order. */
bool op_elf_convert(const struct op_elf *elf, Elf_Type type, void *entries, size_t size);

bool op_elf_holds(const struct op_elf *elf, uint64_t file_offset, uint64_t size);
/* Replaces the contents of `ret`. False if the bytes are not all there or are over `max_size`. */
bool op_elf_read(const struct op_elf *elf, uint64_t file_offset, uint64_t size, size_t max_size,
		 struct op_buf *ret);
/* The same; false for NULL too. */
bool op_elf_read_section(const struct op_elf *elf, const struct op_elf_section *section,
			 size_t max_size, struct op_buf *ret);
/* The size of a section once it is decompressed, and its contents then. */
uint64_t op_elf_unpacked_size(const struct op_elf *elf, const struct op_elf_section *section);
bool op_elf_read_unpacked(const struct op_elf *elf, const struct op_elf_section *section,
			  size_t max_size, struct op_buf *ret);
/* Where a link address lies in the file, and how many bytes of its segment follow. */
bool op_elf_locate(const struct op_elf *elf, uint64_t elf_vaddr, uint64_t *ret_file_offset,
		   uint64_t *ret_size);

/* A buffer through which a long table is read forwards in little memory. */
struct op_elf_window {
	struct op_buf bytes; /* first, so that OP_AUTO_FREE guards a window */
	const struct op_elf *elf;
	uint64_t file_offset;
};

#define OP_ELF_WINDOW_SIZE 65536

void op_elf_window_move(struct op_elf_window *window, uint64_t file_offset);

/* A cursor over `size` bytes, good until the next call; a failed one if they are not there. */
static inline struct op_cursor op_elf_window_at(struct op_elf_window *window, uint64_t file_offset,
						size_t size)
{
	uint64_t into = file_offset - window->file_offset;

	if (into > window->bytes.count || size > window->bytes.count - into)
		op_elf_window_move(window, file_offset);

	struct op_cursor cursor = op_cursor_over(window->bytes.items, window->bytes.count);

	op_cursor_seek(&cursor, file_offset - window->file_offset);
	return op_cursor_slice(&cursor, size);
}

/* An integer of one to eight bytes in the file's byte order. */
static inline uint64_t op_elf_uint(const struct op_elf *elf, struct op_cursor *cursor, size_t size)
{
	uint64_t value = op_cursor_uint(cursor, size);

	return elf->big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static inline uint32_t op_elf_u32(const struct op_elf *elf, struct op_cursor *cursor)
{
	return (uint32_t)op_elf_uint(elf, cursor, 4);
}

static inline uint64_t op_elf_word(const struct op_elf *elf, struct op_cursor *cursor)
{
	return elf->address_size == 8 ? op_elf_uint(elf, cursor, 8) : op_elf_uint(elf, cursor, 4);
}

#endif
