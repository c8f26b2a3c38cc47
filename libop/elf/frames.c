#include "libop/elf/frames.h"

#include <dwarf.h>
#include <zlib.h>
#include <zstd.h>

#include "libop/base/table.h"
#include "libop/elf/extract.h"

#define MAX_FRAME_BYTES (UINT64_C(256) << 20)
#define MAX_CIES 8192
/* All that matters here comes this early in an entry. */
#define ENTRY_PREFIX 64
/* ELFCOMPRESS_ZSTD, which older headers lack. */
#define COMPRESSED_BY_ZSTD 2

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

static uint8_t read_encoding(const struct op_elf *elf, struct op_cursor data, const char *letters)
{
	for (const char *letter = letters; *letter; letter++) {
		if (*letter == 'R') {
			uint8_t encoding = op_cursor_u8(&data);

			return data.failed ? DW_EH_PE_omit : encoding;
		}
		if (*letter == 'P')
			read_encoded(elf, &data, op_cursor_u8(&data) & 0x0f, 0);
		else if (*letter == 'L')
			op_cursor_u8(&data);
		else if (!strchr("SBG", *letter))
			return DW_EH_PE_omit;
	}
	return DW_EH_PE_absptr;
}

struct op_elf_cie op_elf_read_cie(const struct op_elf *elf, struct op_cursor *cursor)
{
	uint8_t version = op_cursor_u8(cursor);
	const char *augmentation = op_cursor_string(cursor);

	op_cursor_bytes(cursor, version >= 4 ? 2 : 0);
	op_cursor_varint(cursor); /* code alignment */
	op_cursor_varint(cursor); /* data alignment */
	if (version == 1) /* the return address's register */
		op_cursor_u8(cursor);
	else
		op_cursor_varint(cursor);
	if (augmentation[0] != 'z')
		return (struct op_elf_cie){ augmentation[0] ? DW_EH_PE_omit : DW_EH_PE_absptr };

	struct op_cursor data = op_cursor_slice(cursor, op_cursor_varint(cursor));

	return (struct op_elf_cie){ read_encoding(elf, data, augmentation + 1), true };
}

uint64_t op_elf_read_fde(const struct op_elf *elf, struct op_cursor *cursor, struct op_elf_cie cie,
			 uint64_t elf_vaddr, uint64_t *ret_size)
{
	uint64_t start = read_encoded(elf, cursor, cie.encoding, elf_vaddr);

	*ret_size = read_encoded(elf, cursor, cie.encoding & 0x0f, 0);
	if (cie.has_data)
		op_cursor_bytes(cursor, op_cursor_varint(cursor));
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

	for (uint64_t at = 0; at < end;) {
		struct op_cursor cursor = op_elf_window_at(&window, frames.file_offset + at,
							   (size_t)OP_MIN(end - at, ENTRY_PREFIX));
		struct op_elf_frame frame = { .entry_vaddr = frames.elf_vaddr + at };
		uint32_t length = op_elf_u32(elf, &cursor);
		uint32_t back = op_elf_u32(elf, &cursor);
		uint32_t id = op_table_find(&cies, cie, { .offset = (uint32_t)at + 4 - back });

		if (cursor.failed || length < 4)
			return;
		if (!back && cies.count < MAX_CIES)
			op_table_id(&cies, cie, { (uint32_t)at, op_elf_read_cie(elf, &cursor) });
		if (back && id != OP_NONE)
			frame.start = op_elf_read_fde(elf, &cursor, cies.items[id].cie,
						      frame.entry_vaddr, &frame.size);
		if (!cursor.failed && frame.start && frame.size && frame.size <= UINT32_MAX &&
		    !visit(context, &frame))
			return;
		at += 4 + (uint64_t)length;
	}
}

/* Leaves the cursor at the compressed bytes, and returns their size once they are not. */
static uint64_t read_compression(const struct op_elf *elf, struct op_cursor *cursor,
				 uint32_t *ret_method)
{
	*ret_method = (uint32_t)op_elf_word(elf, cursor);

	uint64_t size = op_elf_word(elf, cursor);

	op_elf_word(elf, cursor); /* the alignment */
	return cursor->failed || size > MAX_FRAME_BYTES ? 0 : size;
}

uint64_t op_elf_debug_frames_size(const struct op_elf *elf, const struct op_elf_section *section)
{
	OP_AUTO_BUF header = { 0 };
	uint32_t method;

	if (!(section->flags & SHF_COMPRESSED))
		return section->size;
	op_elf_read(elf, section->file_offset, sizeof(Elf64_Chdr), sizeof(Elf64_Chdr), &header);

	struct op_cursor cursor = op_cursor_over(header.items, header.count);

	return read_compression(elf, &cursor, &method);
}

static bool read_decompressed(const struct op_elf *elf, const struct op_elf_section *section,
			      struct op_buf *ret)
{
	uint64_t size = op_elf_debug_frames_size(elf, section);
	OP_AUTO_BUF packed = { 0 };
	uint32_t method;

	if (!(section->flags & SHF_COMPRESSED))
		return op_elf_read_section(elf, section, MAX_FRAME_BYTES, ret);
	if (!size || !op_elf_read_section(elf, section, 2 * size + 1024, &packed))
		return false;

	struct op_cursor cursor = op_cursor_over(packed.items, packed.count);

	read_compression(elf, &cursor, &method);

	size_t packed_size = op_cursor_left(&cursor);
	const void *from = op_cursor_bytes(&cursor, packed_size);
	void *to = op_buf_extend(ret, size);
	uLongf inflated = size;

	if (method == COMPRESSED_BY_ZSTD)
		return ZSTD_decompress(to, size, from, packed_size) == size;
	return method == ELFCOMPRESS_ZLIB && uncompress(to, &inflated, from, packed_size) == Z_OK &&
	       inflated == size;
}

void op_elf_read_debug_frames(const struct op_elf *elf, const struct op_elf_section *section,
			      struct op_buf *ret,
			      bool (*visit)(void *context, const struct op_elf_frame *frame),
			      void *context)
{
	if (!read_decompressed(elf, section, ret))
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
