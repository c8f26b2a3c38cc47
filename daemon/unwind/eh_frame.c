#include "daemon/unwind/eh_frame.h"

#include <dwarf.h>

#include "libop/base/file.h"

enum { INDEX_HEADER_SIZE = 12, INDEX_ROW_SIZE = 8, MAX_ENTRY_SIZE = 1 << 20, HEADERS_SIZE = 512 };

/* libdw takes the index only if it comes first. */
enum { INDEX, FRAMES, NAMES, SECTION_COUNT };

static const char section_names[] = "\0.eh_frame_hdr\0.eh_frame\0.shstrtab";
static const uint32_t name_offsets[SECTION_COUNT] = { 1, 15, 25 };

struct part {
	uint64_t elf_vaddr, offset, size;
};

void opd_eh_frame_deinit(struct opd_eh_frame *frame)
{
	dwarf_cfi_end(frame->table);
	elf_end(frame->elf);
	free(frame->bytes.items);
	*frame = (struct opd_eh_frame){ 0 };
}

static void put_section(struct op_buf *headers, size_t word, uint32_t name, uint32_t type,
			struct part part)
{
	op_buf_uint(headers, name, 4);
	op_buf_uint(headers, type, 4);
	op_buf_uint(headers, 0, word);
	op_buf_uint(headers, part.elf_vaddr, word);
	op_buf_uint(headers, part.offset, word);
	op_buf_uint(headers, part.size, word);
	op_buf_uint(headers, 0, 8);
	op_buf_uint(headers, 0, word);
	op_buf_uint(headers, 0, word);
}

/* Fills the room that was left at the start of the bytes, and opens the result. */
static void wrap(struct opd_eh_frame *frame, const struct op_elf *elf, struct part index,
		 struct part frames)
{
	size_t word = elf->address_size;
	bool is_wide = word == 8;
	uint8_t ident[EI_NIDENT] = {
		ELFMAG0,     ELFMAG1,	ELFMAG2, ELFMAG3, is_wide ? ELFCLASS64 : ELFCLASS32,
		ELFDATA2LSB, EV_CURRENT
	};
	size_t header_size = is_wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
	size_t section_size = is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	struct part names = { 0, header_size + (1 + SECTION_COUNT) * section_size,
			      sizeof(section_names) };
	const uint64_t halves[] = { header_size, 0, 0, section_size, 1 + SECTION_COUNT, 1 + NAMES };
	OP_AUTO_BUF headers = { 0 };

	op_buf_append(&headers, ident, sizeof(ident));
	op_buf_uint(&headers, ET_DYN, 2);
	op_buf_uint(&headers, elf->machine, 2);
	op_buf_uint(&headers, EV_CURRENT, 4);
	op_buf_uint(&headers, 0, word);
	op_buf_uint(&headers, 0, word);
	op_buf_uint(&headers, header_size, word);
	op_buf_uint(&headers, 0, 4);
	for (size_t i = 0; i < OP_ARRAY_SIZE(halves); i++)
		op_buf_uint(&headers, halves[i], 2);
	put_section(&headers, word, 0, SHT_NULL, (struct part){ 0 });
	put_section(&headers, word, index.size ? name_offsets[INDEX] : 0, SHT_PROGBITS, index);
	put_section(&headers, word, name_offsets[FRAMES], SHT_PROGBITS, frames);
	put_section(&headers, word, name_offsets[NAMES], SHT_STRTAB, names);
	op_buf_append(&headers, section_names, sizeof(section_names));
	memcpy(frame->bytes.items, headers.items, headers.count);
	elf_version(EV_CURRENT);
	frame->elf = elf_memory((char *)frame->bytes.items, frame->bytes.count);
	frame->table = dwarf_getcfi_elf(frame->elf);
}

/* Appends bytes of the file. The part is empty if they are not there. */
static struct part read_part(struct opd_eh_frame *frame, const struct op_elf *elf,
			     uint64_t file_offset, uint64_t size, uint64_t elf_vaddr)
{
	struct part part = { elf_vaddr, frame->bytes.count, size };

	if (!op_read_at(elf->fd, op_buf_extend(&frame->bytes, (size_t)size), (size_t)size,
			file_offset))
		part.size = 0;
	return part;
}

uint64_t opd_eh_frame_size(const struct op_elf *elf)
{
	const struct op_elf_section *frames = op_elf_section_named(elf, ".eh_frame");
	const struct op_elf_section *index = op_elf_section_named(elf, ".eh_frame_hdr");

	if (!frames || elf->big_endian)
		return 0;
	return OP_MIN(frames->size, UINT32_MAX) + (index ? OP_MIN(index->size, UINT32_MAX) : 0);
}

void opd_eh_frame_load(struct opd_eh_frame *frame, const struct op_elf *elf)
{
	const struct op_elf_section *sections[] = {
		[INDEX] = op_elf_section_named(elf, ".eh_frame_hdr"),
		[FRAMES] = op_elf_section_named(elf, ".eh_frame")
	};
	struct part parts[OP_ARRAY_SIZE(sections)] = { 0 };

	op_vec_reserve(&frame->bytes, HEADERS_SIZE + (size_t)opd_eh_frame_size(elf) + 1);
	op_buf_extend(&frame->bytes, HEADERS_SIZE);
	for (size_t i = 0; i < OP_ARRAY_SIZE(sections); i++)
		if (sections[i])
			parts[i] = read_part(frame, elf, sections[i]->file_offset,
					     sections[i]->size, sections[i]->elf_vaddr);
	wrap(frame, elf, parts[INDEX], parts[FRAMES]);
}

static bool read_pair(const struct op_elf *elf, uint64_t file_offset, uint32_t ret[2])
{
	uint8_t bytes[8];
	struct op_cursor cursor = op_cursor_over(bytes, sizeof(bytes));

	if (!op_read_at(elf->fd, bytes, sizeof(bytes), file_offset))
		return false;
	ret[0] = op_cursor_u32(&cursor);
	ret[1] = op_cursor_u32(&cursor);
	return true;
}

/* The address of the last entry that begins at or before `elf_vaddr`; 0 if there is none. */
static uint64_t search_index(const struct op_elf *elf, uint64_t elf_vaddr)
{
	/* Version 1, and the encodings that every linker uses. */
	const uint32_t form = 1 | (DW_EH_PE_pcrel | DW_EH_PE_sdata4) << 8 | DW_EH_PE_udata4 << 16 |
			      (DW_EH_PE_datarel | DW_EH_PE_sdata4) << 24;
	const struct op_elf_header *index = op_elf_header_of_type(elf, PT_GNU_EH_FRAME);
	uint64_t found = 0;
	uint32_t pair[2];

	if (!index || !read_pair(elf, index->file_offset, pair) || pair[0] != form ||
	    !read_pair(elf, index->file_offset + 4, pair))
		return 0;
	for (uint64_t low = 0, high = pair[1]; low < high;) {
		uint64_t middle = (low + high) / 2;

		if (!read_pair(elf,
			       index->file_offset + INDEX_HEADER_SIZE + middle * INDEX_ROW_SIZE,
			       pair))
			return 0;
		if (index->elf_vaddr + (uint64_t)(int64_t)(int32_t)pair[0] <= elf_vaddr) {
			found = index->elf_vaddr + (uint64_t)(int64_t)(int32_t)pair[1];
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return found;
}

/* The entry follows its common entry, and keeps its own address, from which its start is given. */
void opd_eh_frame_load_entry(struct opd_eh_frame *frame, const struct op_elf *elf,
			     uint64_t elf_vaddr)
{
	uint64_t entry_vaddr = search_index(elf, elf_vaddr), entry_offset, room;
	uint32_t entry[2], common[2]; /* a length, and the way back to the common entry */

	if (!entry_vaddr || !op_elf_locate(elf, entry_vaddr, &entry_offset, &room) ||
	    !read_pair(elf, entry_offset, entry) || entry[0] < 4 || entry[0] > MAX_ENTRY_SIZE ||
	    !read_pair(elf, entry_offset + 4 - entry[1], common) || common[0] > MAX_ENTRY_SIZE)
		return;
	op_buf_extend(&frame->bytes, HEADERS_SIZE);

	uint64_t common_size = 4 + (uint64_t)common[0];
	struct part frames = read_part(frame, elf, entry_offset + 4 - entry[1], common_size,
				       entry_vaddr - common_size);

	op_buf_uint(&frame->bytes, entry[0], 4);
	op_buf_uint(&frame->bytes, common_size + 4, 4);
	if (!frames.size ||
	    read_part(frame, elf, entry_offset + 8, entry[0] - 4, 0).size != entry[0] - 4)
		return;
	frames.size = frame->bytes.count - frames.offset;
	wrap(frame, elf, (struct part){ 0 }, frames);
}
