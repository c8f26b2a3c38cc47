/* The bounds of functions, from .eh_frame as the Linux Standard Base describes it. */
#include <dwarf.h>

#include "libop/base/table.h"
#include "libop/elf/extract.h"

#define MAX_FRAME_BYTES (UINT64_C(256) << 20)
#define MAX_CIES 8192
/* All that matters here comes this early in an entry. */
#define ENTRY_PREFIX 64

struct cie {
	uint32_t offset;
	uint32_t encoding;
};

/* `elf_vaddr` is that of the cursor's first byte. An unknown encoding fails the cursor. */
static uint64_t read_encoded(const struct op_elf *elf, struct op_cursor *cursor, unsigned encoding,
			     uint64_t elf_vaddr)
{
	uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? elf_vaddr + cursor->position : 0;
	uint64_t mask = elf->address_size == 4 ? UINT32_MAX : UINT64_MAX;

	if ((encoding & 0x70) > DW_EH_PE_pcrel)
		cursor->failed = true;
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return (base + op_elf_word(elf, cursor)) & mask;
	case DW_EH_PE_udata4:
		return (base + op_elf_u32(elf, cursor)) & mask;
	case DW_EH_PE_sdata4:
		return (base + (uint64_t)(int64_t)(int32_t)op_elf_u32(elf, cursor)) & mask;
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return (base + op_elf_uint(elf, cursor, 8)) & mask;
	default:
		cursor->failed = true;
		return 0;
	}
}

/* How the entries that share this CIE encode their addresses. */
static unsigned parse_cie(const struct op_elf *elf, struct op_cursor *cursor)
{
	uint8_t version = op_cursor_u8(cursor);
	const char *augmentation = op_cursor_string(cursor);

	if (augmentation[0] != 'z')
		return augmentation[0] ? DW_EH_PE_omit : DW_EH_PE_absptr;
	op_cursor_bytes(cursor, version >= 4 ? 2 : 0);
	op_cursor_varint(cursor); /* code alignment */
	op_cursor_varint(cursor); /* data alignment */
	if (version == 1) /* the return address's register */
		op_cursor_u8(cursor);
	else
		op_cursor_varint(cursor);
	op_cursor_varint(cursor); /* the size of what follows */
	for (const char *letter = augmentation + 1; *letter; letter++) {
		if (*letter == 'R') {
			uint8_t encoding = op_cursor_u8(cursor);

			return cursor->failed ? DW_EH_PE_omit : encoding;
		}
		if (*letter == 'P')
			read_encoded(elf, cursor, op_cursor_u8(cursor) & 0x0f, 0);
		else if (*letter == 'L')
			op_cursor_u8(cursor);
	}
	return DW_EH_PE_absptr;
}

static bool find_frames(const struct op_elf *elf, struct op_elf_section *ret)
{
	const struct op_elf_section *section = op_elf_section_named(elf, ".eh_frame");
	const struct op_elf_header *index = op_elf_header_of_type(elf, PT_GNU_EH_FRAME);
	OP_AUTO_BUF bytes = { 0 };

	if (section) {
		*ret = *section;
		return true;
	}
	if (!index || !op_elf_read(elf, index->file_offset, 12, 12, &bytes))
		return false;
	struct op_cursor cursor = op_cursor_over(bytes.items, bytes.count);

	op_cursor_seek(&cursor, 4);
	ret->elf_vaddr = read_encoded(elf, &cursor, bytes.items[1], index->elf_vaddr);
	return !cursor.failed && op_elf_locate(elf, ret->elf_vaddr, &ret->file_offset, &ret->size);
}

static void put_frame(const struct op_elf *elf, struct op_cursor *cursor, unsigned encoding,
		      uint64_t elf_vaddr, struct op_symtab_writer *writer)
{
	uint64_t start = read_encoded(elf, cursor, encoding, elf_vaddr);
	uint64_t size = read_encoded(elf, cursor, encoding & 0x0f, 0);

	if (!cursor->failed && start && size && size <= UINT32_MAX)
		op_symtab_put(writer,
			      (struct op_symtab_entry){
				      .address = start,
				      .size = (uint32_t)size,
				      .kind = OP_SYMTAB_FRAME,
			      },
			      UINT32_MAX);
}

void op_elf_extract_frames(const struct op_elf *elf, struct op_symtab_writer *writer)
{
	OP_AUTO_FREE struct op_elf_window window = { .elf = elf };
	OP_AUTO_TABLE(struct cie) cies = { 0 };
	struct op_elf_section frames;

	if (!find_frames(elf, &frames))
		return;
	uint64_t end = OP_MIN(frames.size, MAX_FRAME_BYTES);

	for (uint64_t at = 0; at < end && !writer->failure;) {
		struct op_cursor cursor = op_elf_window_at(&window, frames.file_offset + at,
							   (size_t)OP_MIN(end - at, ENTRY_PREFIX));
		uint32_t length = op_elf_u32(elf, &cursor);
		uint32_t back = op_elf_u32(elf, &cursor);

		if (cursor.failed || length < 4)
			return;
		if (back) {
			uint32_t cie = op_table_find(&cies, encoding,
						     { .offset = (uint32_t)at + 4 - back });

			if (cie != OP_NONE)
				put_frame(elf, &cursor, cies.items[cie].encoding,
					  frames.elf_vaddr + at, writer);
		} else if (cies.count < MAX_CIES) {
			op_table_id(&cies, encoding, { (uint32_t)at, parse_cie(elf, &cursor) });
		}
		at += 4 + (uint64_t)length;
	}
}
