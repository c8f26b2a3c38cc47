#include "daemon/frames/native/entry.h"

#include <dwarf.h>

#include "libop/elf/frames.h"

enum { MAX_ENTRY_SIZE = 1 << 20, HEADERS_SIZE = 320, MAX_REGISTER = 255, MAX_SAVED_STATES = 32 };
enum { USUAL_ENTRY_SIZE = 256 };
enum { NO_SECTION, FRAMES, NAMES, SECTION_COUNT };

static const char section_names[] = "\0.eh_frame";

struct part {
	uint64_t elf_vaddr, offset, size;
};

/* The operands of each instruction: a register, a number, a block, or so many bytes. */
static const char *const operands[64] = {
	[DW_CFA_nop] = "",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_offset_extended] = "rn",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_register] = "rr",
	[DW_CFA_remember_state] = "",
	[DW_CFA_restore_state] = "",
	[DW_CFA_def_cfa] = "rn",
	[DW_CFA_def_cfa_register] = "r",
	[DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_expression] = "b",
	[DW_CFA_expression] = "rb",
	[DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_def_cfa_sf] = "rn",
	[DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_val_offset] = "rn",
	[DW_CFA_val_offset_sf] = "rn",
	[DW_CFA_val_expression] = "rb",
	[DW_CFA_GNU_window_save] = "", /* on arm64, the signing of the return address */
	[DW_CFA_GNU_args_size] = "n",
	[DW_CFA_GNU_negative_offset_extended] = "rn",
};

static bool is_sound_program(struct op_cursor program, bool *restores_state)
{
	int saved_states = 0;

	while (op_cursor_left(&program)) {
		uint8_t opcode = op_cursor_u8(&program);
		const char *kind = opcode < OP_ARRAY_SIZE(operands) ? operands[opcode] : "";

		if ((opcode & 0xc0) == DW_CFA_offset)
			kind = "n";
		saved_states +=
			(opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
		*restores_state |= opcode == DW_CFA_restore_state;
		if (!kind || saved_states < 0 || saved_states > MAX_SAVED_STATES)
			return false;
		for (; *kind; kind++) {
			uint64_t value =
				*kind <= '9' ? (uint64_t)(*kind - '0') : op_cursor_varint(&program);

			if (*kind == 'r' && value > MAX_REGISTER)
				return false;
			if (*kind == 'b' || *kind <= '9')
				op_cursor_bytes(&program, value);
		}
	}
	return !program.failed;
}

/* The bytes are a common entry, and then the function's. */
static bool is_sound(const struct op_elf *elf, struct op_cursor bytes, bool *restores_state)
{
	struct op_cursor common = bytes;
	struct op_elf_cie cie = op_elf_read_cie(elf, &common);
	uint64_t size;

	op_cursor_bytes(&bytes, (size_t)op_cursor_u32(&bytes) + 8);
	op_elf_read_fde(elf, &bytes, cie, 0, &size);
	return is_sound_program(common, restores_state) && is_sound_program(bytes, restores_state);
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
static void wrap(struct opd_unwind_entry *entry, const struct op_elf *elf, uint64_t elf_vaddr)
{
	size_t word = elf->address_size;
	bool is_wide = word == 8;
	uint8_t ident[EI_NIDENT] = {
		ELFMAG0,     ELFMAG1,	ELFMAG2, ELFMAG3, is_wide ? ELFCLASS64 : ELFCLASS32,
		ELFDATA2LSB, EV_CURRENT
	};
	size_t header_size = is_wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
	size_t section_size = is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	struct part frames = { elf_vaddr, HEADERS_SIZE, entry->bytes.count - HEADERS_SIZE };
	struct part names = { 0, header_size + SECTION_COUNT * section_size,
			      sizeof(section_names) };
	const uint64_t halves[] = { header_size, 0, 0, section_size, SECTION_COUNT, NAMES };
	struct op_buf headers = { entry->bytes.items, 0, HEADERS_SIZE };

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
	put_section(&headers, word, 1, SHT_PROGBITS, frames);
	put_section(&headers, word, 0, SHT_STRTAB, names);
	op_buf_append(&headers, section_names, sizeof(section_names));
	elf_version(EV_CURRENT);
	entry->elf = elf_memory((char *)entry->bytes.items, entry->bytes.count);
	entry->table = dwarf_getcfi_elf(entry->elf);
}

/* Appends the entry that lies there, with its length. */
static bool append_entry(const struct opd_eh_frame *frames, uint64_t elf_vaddr, struct op_buf *ret)
{
	uint32_t start[USUAL_ENTRY_SIZE / 4];
	bool has_start = opd_eh_frame_read(frames, elf_vaddr, start, sizeof(start));

	if ((!has_start && !opd_eh_frame_read(frames, elf_vaddr, start, sizeof(*start))) ||
	    *start < 4 || *start > MAX_ENTRY_SIZE)
		return false;

	size_t size = 4 + (size_t)*start;

	if (!has_start || size > sizeof(start))
		return opd_eh_frame_read(frames, elf_vaddr, op_buf_extend(ret, size), size);
	op_buf_append(ret, start, size);
	return true;
}

static bool read_common_entry(struct opd_eh_frame *frames, uint64_t elf_vaddr)
{
	if (frames->common.count && frames->common_vaddr == elf_vaddr)
		return true;
	frames->common.count = 0;
	frames->common_vaddr = elf_vaddr;
	if (!append_entry(frames, elf_vaddr, &frames->common))
		frames->common.count = 0;
	return frames->common.count;
}

void opd_unwind_entry_init(struct opd_unwind_entry *entry, struct opd_eh_frame *frames,
			   uint64_t elf_vaddr)
{
	opd_unwind_entry_init_at(entry, frames,
				 opd_eh_frame_find(frames, elf_vaddr, &(uint64_t){ 0 }));
}

void opd_unwind_entry_init_at(struct opd_unwind_entry *entry, struct opd_eh_frame *frames,
			      uint64_t entry_vaddr)
{
	struct op_buf *bytes = &entry->bytes;
	OP_AUTO_BUF own = { 0 };
	uint32_t back; /* from an entry's second word to its common entry */

	*entry = (struct opd_unwind_entry){ 0 };
	if (!entry_vaddr || !append_entry(frames, entry_vaddr, &own))
		return;
	memcpy(&back, own.items + 4, sizeof(back));
	op_vec_reserve(bytes, 2 * (size_t)HEADERS_SIZE);
	op_buf_extend(bytes, HEADERS_SIZE);
	if (!read_common_entry(frames, entry_vaddr + 4 - back))
		return;
	op_buf_append(bytes, frames->common.items, frames->common.count);

	size_t common_size = bytes->count - HEADERS_SIZE;

	op_buf_append(bytes, own.items, own.count);
	/* It now follows its common entry, but keeps its address, from which its start is given. */
	back = (uint32_t)common_size + 4;
	memcpy(bytes->items + HEADERS_SIZE + back, &back, sizeof(back));
	if (is_sound(frames->elf,
		     op_cursor_over(bytes->items + HEADERS_SIZE, bytes->count - HEADERS_SIZE),
		     &entry->restores_state))
		wrap(entry, frames->elf, entry_vaddr - common_size);
}

void opd_unwind_entry_deinit(struct opd_unwind_entry *entry)
{
	dwarf_cfi_end(entry->table);
	elf_end(entry->elf);
	op_vec_deinit(&entry->bytes);
}
