#include "libop/elf/file.h"

#include <errno.h>
#include <sys/stat.h>
#include <zstd.h>

#include "libop/base/file.h"

#define MAX_HEADERS 2048
#define MAX_SECTIONS 16384
#define MAX_SECTION_NAME_BYTES (1 << 20)
#define MAX_COMPRESSION_RATIO 1024
#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

bool op_elf_holds(const struct op_elf *elf, uint64_t file_offset, uint64_t size)
{
	return file_offset <= elf->file_size && size <= elf->file_size - file_offset;
}

bool op_elf_read(const struct op_elf *elf, uint64_t file_offset, uint64_t size, size_t max_size,
		 struct op_buf *ret)
{
	ret->count = 0;
	if (size > max_size || !op_elf_holds(elf, file_offset, size))
		return false;
	if (!size || op_read_at(elf->fd, op_buf_extend(ret, size), size, file_offset))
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

bool op_elf_convert(const struct op_elf *elf, Elf_Type type, void *entries, size_t size)
{
	Elf_Data data = { entries, type, EV_CURRENT, size };

	return (elf->address_size == 8 ? elf64_xlatetom : elf32_xlatetom)(
		&data, &data, elf->big_endian ? ELFDATA2MSB : ELFDATA2LSB);
}

/* Of the header of a compressed section; zeros if it cannot be read. */
static GElf_Chdr read_packing(const struct op_elf *elf, const struct op_elf_section *section)
{
	union {
		Elf64_Chdr wide;
		Elf32_Chdr narrow;
	} header;

	if (!op_read_at(elf->fd, &header, sizeof(header), section->file_offset) ||
	    !op_elf_convert(elf, ELF_T_CHDR, &header, sizeof(header)))
		return (GElf_Chdr){ 0 };
	return elf->address_size == 8 ?
		       header.wide :
		       (GElf_Chdr){ header.narrow.ch_type, .ch_size = header.narrow.ch_size };
}

uint64_t op_elf_unpacked_size(const struct op_elf *elf, const struct op_elf_section *section)
{
	return section->flags & SHF_COMPRESSED ? read_packing(elf, section).ch_size : section->size;
}

bool op_elf_read_unpacked(const struct op_elf *elf, const struct op_elf_section *section,
			  size_t max_size, struct op_buf *ret)
{
	if (!(section->flags & SHF_COMPRESSED))
		return op_elf_read_section(elf, section, max_size, ret);

	GElf_Chdr packing = read_packing(elf, section);
	OP_AUTO_LIBELF *handle = op_elf_begin(elf);
	Elf_Scn *packed = elf_getscn(handle, (size_t)(section - elf->sections.items));

	ret->count = 0;
	if (!packed || packing.ch_size > max_size || section->size > 2 * packing.ch_size + 1024 ||
	    packing.ch_size / MAX_COMPRESSION_RATIO > section->size)
		return false;

	bool is_unpacked = elf_compress(packed, 0, 0) >= 0;
	Elf_Data *data = elf_getdata(packed, NULL);
	size_t skipped = gelf_fsize(handle, ELF_T_CHDR, 1, EV_CURRENT);

	if (!data || !data->d_buf)
		return false;
	if (is_unpacked) {
		op_buf_append(ret, data->d_buf, data->d_size);
		return true;
	}
	/* libelf learned zstd only in 0.189. */
	return packing.ch_type == ELFCOMPRESS_ZSTD && data->d_size >= skipped &&
	       ZSTD_decompress(op_buf_extend(ret, packing.ch_size), packing.ch_size,
			       (char *)data->d_buf + skipped,
			       data->d_size - skipped) == packing.ch_size;
}

/*
 * A count of 0 in a header that has a section table means that the table holds the count. No
 * program has so many, and libelf would at once fill 200 bytes for each, of any number that a hole
 * can hold.
 */
static bool has_countless_sections(int fd)
{
	union {
		Elf64_Ehdr wide;
		Elf32_Ehdr narrow;
	} header;

	if (!op_read_at(fd, &header, sizeof(header), 0))
		return true;
	return header.wide.e_ident[EI_CLASS] == ELFCLASS64 ?
		       header.wide.e_shoff && !header.wide.e_shnum :
		       header.narrow.e_shoff && !header.narrow.e_shnum;
}

Elf *op_elf_begin(const struct op_elf *elf)
{
	elf_version(EV_CURRENT);
	return has_countless_sections(elf->fd) ? NULL : elf_begin(elf->fd, ELF_C_READ, NULL);
}

void op_elf_end(Elf **handle)
{
	elf_end(*handle);
}

struct op_error *op_elf_init(struct op_elf *elf, int fd)
{
	struct stat status;
	GElf_Ehdr file;
	GElf_Phdr header;
	char ident[EI_NIDENT] = "";

	*elf = (struct op_elf){ .fd = fd };
	if (fstat(fd, &status) || pread(fd, ident, sizeof(ident), 0) < 0)
		return op_error_errno("cannot read it");
	elf->file_size = (uint64_t)status.st_size;
	if (elf->file_size < sizeof(file) || memcmp(ident, ELFMAG, SELFMAG) != 0)
		return op_error_new(ENOEXEC, "it is not an ELF file");
	elf->address_size = ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	elf->big_endian = ident[EI_DATA] == ELFDATA2MSB;

	OP_AUTO_LIBELF *handle = op_elf_begin(elf);

	if (!gelf_getehdr(handle, &file))
		return op_error_new(ENOEXEC, "its ELF header is damaged");
	elf->type = file.e_type;
	elf->machine = file.e_machine;
	elf->entry_vaddr = file.e_entry;
	elf->section_table_offset = file.e_shoff;
	elf->section_table_size = gelf_fsize(handle, ELF_T_SHDR, file.e_shnum, EV_CURRENT);
	for (int i = 0; i < file.e_phnum; i++) {
		if (file.e_phnum > MAX_HEADERS || !gelf_getphdr(handle, i, &header))
			return op_error_new(ENOEXEC, "its ELF program headers are damaged");
		op_vec_push(&elf->headers, { header.p_offset, header.p_filesz, header.p_vaddr,
					     header.p_align, header.p_type, header.p_flags });
	}
	return NULL;
}

void op_elf_deinit(struct op_elf *elf)
{
	op_vec_deinit(&elf->headers);
	op_vec_deinit(&elf->sections);
	op_vec_deinit(&elf->section_names);
}

bool op_elf_load_sections(struct op_elf *elf)
{
	if (elf->sections.count || !elf->section_table_offset)
		return true;

	OP_AUTO_LIBELF *handle = op_elf_begin(elf);
	struct op_buf *names = &elf->section_names;
	size_t count, names_index;
	GElf_Shdr header;

	if (elf_getshdrnum(handle, &count) || count > MAX_SECTIONS ||
	    elf_getshdrstrndx(handle, &names_index) ||
	    !gelf_getshdr(elf_getscn(handle, names_index), &header) ||
	    header.sh_type == SHT_NOBITS ||
	    !op_elf_read(elf, header.sh_offset, header.sh_size, MAX_SECTION_NAME_BYTES, names))
		return false;

	const char *text = op_buf_text(names);

	op_vec_reserve(&elf->sections, count);
	for (size_t i = 0; gelf_getshdr(elf_getscn(handle, i), &header); i++)
		op_vec_push(&elf->sections,
			    { text + OP_MIN(header.sh_name, names->count), header.sh_flags,
			      header.sh_addr, header.sh_offset, header.sh_size, header.sh_type,
			      header.sh_link, header.sh_info });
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

void op_elf_window_move(struct op_elf_window *window, uint64_t file_offset)
{
	const struct op_elf *elf = window->elf;

	op_elf_read(elf, file_offset, OP_MIN(elf->file_size - file_offset, OP_ELF_WINDOW_SIZE),
		    OP_ELF_WINDOW_SIZE, &window->bytes);
	window->file_offset = file_offset;
}
