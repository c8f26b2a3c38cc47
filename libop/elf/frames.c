#include "libop/elf/frames.h"

#include <dwarf.h>

#include "libop/base/table.h"
#include "libop/elf/extract.h"

#define MAX_FRAME_BYTES (UINT64_C(256) << 20)
#define MAX_CIES 8192
/* All that matters here comes this early in an entry, and is all of a common one. */
#define ENTRY_PREFIX 1024

struct cie {
	uint32_t offset;
	struct op_elf_cie cie;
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

/* The letters after the first say what the entry's own data holds. False for one that is unknown.
 */
static bool read_augmentation(const struct op_elf *elf, struct op_cursor data, const char *letters,
			      struct op_elf_cie *cie)
{
	bool has_encoding = false;

	for (const char *letter = letters; *letter && !data.failed; letter++) {
		if (*letter == 'R')
			cie->encoding = op_cursor_u8(&data);
		else if (*letter == 'P')
			read_encoded(elf, &data, op_cursor_u8(&data) & 0x0f, 0);
		else if (*letter == 'L')
			op_cursor_u8(&data);
		else if (!strchr("SBG", *letter))
			return has_encoding;
		has_encoding |= *letter == 'R';
		cie->is_signal_frame |= *letter == 'S';
	}
	return !data.failed;
}

struct op_elf_cie op_elf_read_cie(const struct op_elf *elf, struct op_cursor bytes)
{
	struct op_cursor entry = op_cursor_slice(&bytes, op_elf_u32(elf, &bytes));
	uint32_t id = op_elf_u32(elf, &entry);
	uint8_t version = op_cursor_u8(&entry);
	const char *letters = op_cursor_string(&entry);
	struct op_elf_cie cie = { .encoding = DW_EH_PE_absptr, .has_data = *letters == 'z' };

	/* The sizes of an address and of a segment selector. */
	op_cursor_bytes(&entry, version == 4 ? 2 : 0);
	cie.code_alignment = op_cursor_varint(&entry);
	cie.data_alignment = (int64_t)op_cursor_sleb(&entry);
	cie.return_column = version == 1 ? op_cursor_u8(&entry) : op_cursor_varint(&entry);
	cie.is_known = !id && version && version <= 4 && (cie.has_data || !*letters);
	if (cie.has_data)
		cie.is_known &= read_augmentation(
			elf, op_cursor_slice(&entry, op_cursor_varint(&entry)), letters + 1, &cie);
	cie.instructions = op_cursor_slice(&entry, op_cursor_left(&entry));
	cie.is_known &= !entry.failed;
	return cie;
}

uint64_t op_elf_read_fde(const struct op_elf *elf, struct op_cursor *cursor,
			 const struct op_elf_cie *cie, uint64_t elf_vaddr, uint64_t *ret_size)
{
	uint64_t start = read_encoded(elf, cursor, cie->encoding, elf_vaddr);

	*ret_size = read_encoded(elf, cursor, cie->encoding & 0x0f, 0);
	if (cie->has_data)
		op_cursor_bytes(cursor, op_cursor_varint(cursor));
	cursor->failed |= !cie->is_known;
	return start;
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

void op_elf_scan_frames(const struct op_elf *elf,
			bool (*visit)(void *context, const struct op_elf_frame *frame),
			void *context)
{
	OP_AUTO_FREE struct op_elf_window window = { .elf = elf };
	OP_AUTO_TABLE(struct cie) cies = { 0 };
	struct op_elf_section frames;

	if (!find_frames(elf, &frames))
		return;
	uint64_t end = OP_MIN(frames.size, MAX_FRAME_BYTES);
	uint32_t id = OP_NONE;

	for (uint64_t at = 0; at < end;) {
		struct op_cursor cursor = op_elf_window_at(&window, frames.file_offset + at,
							   (size_t)OP_MIN(end - at, ENTRY_PREFIX));
		struct op_cursor whole = cursor;
		struct op_elf_frame frame = { .entry_vaddr = frames.elf_vaddr + at };
		uint32_t length = op_elf_u32(elf, &cursor);
		uint32_t back = op_elf_u32(elf, &cursor);
		uint32_t cie_offset = (uint32_t)at + 4 - back;

		if (id == OP_NONE || cies.items[id].offset != cie_offset)
			id = op_table_find(&cies, cie, { .offset = cie_offset });
		if (cursor.failed || length < 4)
			return;
		if (!back && cies.count < MAX_CIES)
			op_table_id(&cies, cie, { (uint32_t)at, op_elf_read_cie(elf, whole) });
		if (back && id != OP_NONE)
			frame.start = op_elf_read_fde(elf, &cursor, &cies.items[id].cie,
						      frame.entry_vaddr, &frame.size);
		if (!cursor.failed && frame.start && frame.size && frame.size <= UINT32_MAX &&
		    !visit(context, &frame))
			return;
		at += 4 + (uint64_t)length;
	}
}

void op_elf_read_debug_frames(const struct op_elf *elf, const struct op_elf_section *section,
			      struct op_buf *ret,
			      bool (*visit)(void *context, const struct op_elf_frame *frame),
			      void *context)
{
	if (!op_elf_read_unpacked(elf, section, MAX_FRAME_BYTES, ret))
		ret->count = 0;

	struct op_cursor cursor = op_cursor_over(ret->items, ret->count);

	while (op_cursor_left(&cursor)) {
		struct op_elf_frame frame = { .entry_vaddr = cursor.position };
		struct op_cursor entry = op_cursor_slice(&cursor, op_cursor_u32(&cursor));
		uint32_t id = op_cursor_u32(&entry);
		bool is_common = id == UINT32_MAX;
		/* Here an id is the common entry's offset. There it is the distance back to it. */
		uint32_t back = htole32(is_common ? 0 : (uint32_t)frame.entry_vaddr + 4 - id);

		if (entry.failed)
			continue;
		memcpy(ret->items + frame.entry_vaddr + 4, &back, sizeof(back));
		frame.start = op_elf_word(elf, &entry);
		frame.size = op_elf_word(elf, &entry);
		/* The linker leaves the entries of code that it removed, at 0 or -1. */
		if (!is_common && frame.start && frame.start + frame.size > frame.start &&
		    !visit(context, &frame))
			return;
	}
}

static bool put_frame(void *context, const struct op_elf_frame *frame)
{
	struct op_symtab_writer *writer = context;

	op_symtab_put(writer,
		      (struct op_symtab_entry){
			      .address = frame->start,
			      .size = (uint32_t)frame->size,
			      .kind = OP_SYMTAB_FRAME,
		      },
		      UINT32_MAX);
	return !writer->failure;
}

void op_elf_extract_frames(const struct op_elf *elf, struct op_symtab_writer *writer)
{
	op_elf_scan_frames(elf, put_frame, writer);
}
