#include "libop/elf/file.h"

#include <errno.h>
#include <sys/stat.h>

#include "libop/base/file.h"

/* The kernel loads no program with more than 64 KiB of headers. */
#define MAX_HEADER_BYTES 65536
#define MAX_SECTIONS 16384
#define MAX_SECTION_NAME_BYTES (1 << 20)

bool op_elf_read(const struct op_elf *elf, uint64_t file_offset, uint64_t size, size_t max_size,
		 struct op_buf *ret)
{
	ret->count = 0;
	if (size > max_size || file_offset > elf->file_size || size > elf->file_size - file_offset)
		return false;
	if (!size || op_read_at(elf->fd, op_buf_extend(ret, size), size, elf->base + file_offset))
		return true;
	ret->count = 0;
	return false;
}

bool op_elf_read_section(const struct op_elf *elf, const struct op_elf_section *section,
			 size_t max_size, struct op_buf *ret)
{
	ret->count = 0;
	return section && section->type != SHT_NOBITS &&
	       op_elf_read(elf, section->file_offset, section->size, max_size, ret);
}

static struct op_elf_header parse_header(const struct op_elf *elf, struct op_cursor *cursor)
{
	struct op_elf_header header = { .type = op_elf_u32(elf, cursor) };

	/* The flags, which the two classes keep in different places. */
	if (elf->address_size == 8)
		header.flags = op_elf_u32(elf, cursor);
	header.file_offset = op_elf_word(elf, cursor);
	header.elf_vaddr = op_elf_word(elf, cursor);
	op_elf_word(elf, cursor);
	header.file_size = op_elf_word(elf, cursor);
	op_elf_word(elf, cursor);
	if (elf->address_size == 4)
		header.flags = op_elf_u32(elf, cursor);
	header.align = op_elf_word(elf, cursor);
	return header;
}

static struct op_error *load_headers(struct op_elf *elf, uint64_t file_offset, uint64_t count)
{
	size_t size = elf->address_size == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
	OP_AUTO_BUF bytes = { 0 };

	if (count && !op_elf_read(elf, file_offset, count * size, MAX_HEADER_BYTES, &bytes))
		return op_error_new(ENOEXEC, "its ELF program headers are damaged");
	struct op_cursor cursor = op_cursor_over(bytes.items, bytes.count);

	while (op_cursor_left(&cursor))
		op_vec_push(&elf->headers, parse_header(elf, &cursor));
	return NULL;
}

struct op_error *op_elf_init(struct op_elf *elf, int fd)
{
	return op_elf_init_at(elf, fd, 0);
}

struct op_error *op_elf_init_at(struct op_elf *elf, int fd, uint64_t base)
{
	uint8_t bytes[sizeof(Elf64_Ehdr)];
	struct stat status;

	*elf = (struct op_elf){ .fd = fd, .base = base };
	if (fstat(fd, &status))
		return op_error_errno("cannot read it");
	elf->file_size = (uint64_t)status.st_size - OP_MIN(base, (uint64_t)status.st_size);
	if (elf->file_size >= sizeof(bytes) && !op_read_at(fd, bytes, sizeof(bytes), base))
		return op_error_errno("cannot read it");
	if (elf->file_size < sizeof(bytes) || memcmp(bytes, ELFMAG, SELFMAG) != 0 ||
	    (bytes[EI_CLASS] != ELFCLASS32 && bytes[EI_CLASS] != ELFCLASS64))
		return op_error_new(ENOEXEC, "it is not an ELF file");
	elf->address_size = bytes[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	elf->big_endian = bytes[EI_DATA] == ELFDATA2MSB;

	struct op_cursor cursor = op_cursor_over(bytes + EI_NIDENT, sizeof(bytes) - EI_NIDENT);

	elf->type = (uint16_t)op_elf_uint(elf, &cursor, 2);
	elf->machine = (uint16_t)op_elf_uint(elf, &cursor, 2);
	op_cursor_bytes(&cursor, 4U + elf->address_size); /* version, entry */
	uint64_t header_offset = op_elf_word(elf, &cursor);

	elf->section_table_offset = op_elf_word(elf, &cursor);
	op_cursor_bytes(&cursor, 8); /* flags, and the sizes of this header and of a program's */
	uint64_t header_count = op_elf_uint(elf, &cursor, 2);

	op_cursor_u16(&cursor);
	elf->section_count = (uint32_t)op_elf_uint(elf, &cursor, 2);
	elf->section_names_index = (uint32_t)op_elf_uint(elf, &cursor, 2);
	return load_headers(elf, header_offset, header_count);
}

void op_elf_deinit(struct op_elf *elf)
{
	op_vec_deinit(&elf->headers);
	op_vec_deinit(&elf->sections);
	op_vec_deinit(&elf->section_names);
}

static struct op_elf_section parse_section(const struct op_elf *elf, struct op_cursor *cursor)
{
	uint32_t name = op_elf_u32(elf, cursor);
	struct op_elf_section section = { .name = "", .type = op_elf_u32(elf, cursor) };

	if (name < elf->section_names.count)
		section.name = (const char *)elf->section_names.items + name;
	section.flags = op_elf_word(elf, cursor);
	section.elf_vaddr = op_elf_word(elf, cursor);
	section.file_offset = op_elf_word(elf, cursor);
	section.size = op_elf_word(elf, cursor);
	section.link = op_elf_u32(elf, cursor);
	section.info = op_elf_u32(elf, cursor);
	op_cursor_array(cursor, 2, elf->address_size);
	return section;
}

bool op_elf_load_sections(struct op_elf *elf)
{
	size_t size = elf->address_size == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	OP_AUTO_BUF table = { 0 };

	if (elf->sections.count || !elf->section_table_offset)
		return true;
	if (elf->section_names_index >= elf->section_count ||
	    !op_elf_read(elf, elf->section_table_offset, elf->section_count * size,
			 MAX_SECTIONS * size, &table))
		return false;
	struct op_cursor cursor = op_cursor_over(table.items, table.count);

	op_cursor_seek(&cursor, elf->section_names_index * size);
	struct op_elf_section names = parse_section(elf, &cursor);

	if (!op_elf_read_section(elf, &names, MAX_SECTION_NAME_BYTES, &elf->section_names))
		return false;
	op_buf_text(&elf->section_names);
	op_cursor_seek(&cursor, 0);
	op_vec_reserve(&elf->sections, elf->section_count);
	while (op_cursor_left(&cursor))
		op_vec_push(&elf->sections, parse_section(elf, &cursor));
	return true;
}

const struct op_elf_section *op_elf_section_named(const struct op_elf *elf, const char *name)
{
	op_for_each (section, &elf->sections)
		if (section->type != SHT_NOBITS && !strcmp(section->name, name))
			return section;
	return NULL;
}

const struct op_elf_section *op_elf_section_of_type(const struct op_elf *elf, uint32_t type)
{
	op_for_each (section, &elf->sections)
		if (section->type == type)
			return section;
	return NULL;
}

const struct op_elf_header *op_elf_header_of_type(const struct op_elf *elf, uint32_t type)
{
	op_for_each (header, &elf->headers)
		if (header->type == type)
			return header;
	return NULL;
}

bool op_elf_locate(const struct op_elf *elf, uint64_t elf_vaddr, uint64_t *ret_file_offset,
		   uint64_t *ret_size)
{
	op_for_each (header, &elf->headers) {
		uint64_t into = elf_vaddr - header->elf_vaddr;

		if (header->type == PT_LOAD && into < header->file_size) {
			*ret_file_offset = header->file_offset + into;
			*ret_size = header->file_size - into;
			return true;
		}
	}
	return false;
}

struct op_cursor op_elf_window_at(struct op_elf_window *window, uint64_t file_offset, size_t size)
{
	const struct op_elf *elf = window->elf;
	uint64_t into = file_offset - window->file_offset;

	if (into > window->bytes.count || size > window->bytes.count - into) {
		op_elf_read(elf, file_offset,
			    OP_MIN(elf->file_size - file_offset, OP_ELF_WINDOW_SIZE),
			    OP_ELF_WINDOW_SIZE, &window->bytes);
		window->file_offset = file_offset;
		into = 0;
	}
	struct op_cursor cursor = op_cursor_over(window->bytes.items, window->bytes.count);

	op_cursor_seek(&cursor, into);
	return op_cursor_slice(&cursor, size);
}
