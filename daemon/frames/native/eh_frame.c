#include "daemon/frames/native/eh_frame.h"

#include <dwarf.h>

#include "libop/base/file.h"

enum { INDEX_HEADER_SIZE = 12, LEAST_ENTRY_SIZE = 16, LARGE_TABLE_SIZE = 512 << 10 };

void opd_eh_frame_init(struct opd_eh_frame *frames, const struct op_elf *elf)
{
	/* Version 1, and the encodings that every linker uses. */
	const uint32_t form = 1 | (DW_EH_PE_pcrel | DW_EH_PE_sdata4) << 8 | DW_EH_PE_udata4 << 16 |
			      (DW_EH_PE_datarel | DW_EH_PE_sdata4) << 24;
	const struct op_elf_header *index = op_elf_header_of_type(elf, PT_GNU_EH_FRAME);
	OP_AUTO_BUF header = { 0 };

	*frames = (struct opd_eh_frame){ .elf = elf };
	if (!index ||
	    !op_elf_read(elf, index->file_offset, INDEX_HEADER_SIZE, INDEX_HEADER_SIZE, &header))
		return;

	struct op_cursor cursor = op_cursor_over(header.items, header.count);

	if (op_cursor_u32(&cursor) != form)
		return;
	op_cursor_u32(&cursor);
	frames->row_count = op_cursor_u32(&cursor);
	frames->base_vaddr = index->elf_vaddr;
	frames->rows_file_offset = index->file_offset + INDEX_HEADER_SIZE;
}

void opd_eh_frame_init_debug(struct opd_eh_frame *frames, const struct op_elf *elf)
{
	const struct op_elf_section *section = op_elf_section_named(elf, ".debug_frame");
	const struct op_elf_section *text = op_elf_section_named(elf, ".text");

	*frames = (struct opd_eh_frame){ 0 };
	if (!section || !text)
		return;
	/* It is not mapped, so any address that is near the code will do. */
	*frames = (struct opd_eh_frame){ .elf = elf,
					 .base_vaddr = text->elf_vaddr,
					 .bytes_vaddr = text->elf_vaddr,
					 .debug_section = section,
					 .debug_size = op_elf_unpacked_size(elf, section) };
}

void opd_eh_frame_deinit(struct opd_eh_frame *frames)
{
	op_vec_deinit(&frames->rows);
	op_vec_deinit(&frames->bytes);
	for (size_t i = 0; i < OP_ARRAY_SIZE(frames->commons); i++)
		op_vec_deinit(&frames->commons[i].bytes);
}

static bool stays_in_file(const struct opd_eh_frame *frames, uint64_t size)
{
	return frames->row_count && size >= LARGE_TABLE_SIZE;
}

uint64_t opd_eh_frame_size(const struct opd_eh_frame *frames)
{
	const struct op_elf_section *section =
		frames->elf ? op_elf_section_named(frames->elf, ".eh_frame") : NULL;
	uint64_t size = frames->debug_section ? frames->debug_size : section ? section->size : 0;

	size = OP_MIN(size, UINT32_MAX);

	uint64_t row_count = frames->row_count ? frames->row_count : size / LEAST_ENTRY_SIZE;

	uint64_t index_size = row_count * sizeof(struct opd_index_row);

	return size ? index_size + (stays_in_file(frames, size) ? 0 : size) : 0;
}

static bool add_row(void *context, const struct op_elf_frame *frame)
{
	struct opd_eh_frame *frames = context;

	op_vec_push(&frames->rows,
		    { (int32_t)(uint32_t)(frame->start - frames->base_vaddr),
		      (int32_t)(uint32_t)(frame->entry_vaddr - frames->base_vaddr) });
	return frames->rows.count < frames->bytes.count / LEAST_ENTRY_SIZE;
}

static bool add_debug_row(void *context, const struct op_elf_frame *frame)
{
	const struct opd_eh_frame *frames = context;
	struct op_elf_frame placed = *frame;

	placed.entry_vaddr += frames->bytes_vaddr;
	return add_row(context, &placed);
}

static int compare_rows(const void *a, const void *b)
{
	return OP_COMPARE(((const struct opd_index_row *)a)->start,
			  ((const struct opd_index_row *)b)->start);
}

void opd_eh_frame_load(struct opd_eh_frame *frames)
{
	const struct op_elf *elf = frames->elf;
	const struct op_elf_section *section = op_elf_section_named(elf, ".eh_frame");

	frames->is_loaded = true;
	if (frames->debug_section) {
		op_elf_read_debug_frames(elf, frames->debug_section, &frames->bytes, add_debug_row,
					 frames);
		op_vec_sort(&frames->rows, compare_rows);
		return;
	}
	frames->bytes_vaddr = section->elf_vaddr;
	if (!stays_in_file(frames, section->size) &&
	    !op_elf_read_section(elf, section, UINT32_MAX, &frames->bytes))
		return;
	if (!frames->row_count) {
		frames->base_vaddr = section->elf_vaddr;
		op_elf_scan_frames(elf, add_row, frames);
		op_vec_sort(&frames->rows, compare_rows);
		return;
	}
	op_vec_reserve(&frames->rows, frames->row_count);
	if (op_read_at(elf->fd, frames->rows.items, frames->row_count * sizeof(*frames->rows.items),
		       frames->rows_file_offset))
		frames->rows.count = frames->row_count;
}

uint64_t opd_eh_frame_find(const struct opd_eh_frame *frames, uint64_t elf_vaddr,
			   uint64_t *ret_function)
{
	uint64_t found = 0;

	for (uint64_t low = 0, high = frames->is_loaded ? frames->rows.count : frames->row_count;
	     low < high;) {
		uint64_t middle = (low + high) / 2;
		struct opd_index_row row;

		if (frames->is_loaded)
			row = frames->rows.items[middle];
		else if (!op_read_at(frames->elf->fd, &row, sizeof(row),
				     frames->rows_file_offset + middle * sizeof(row)))
			return 0;
		if (frames->base_vaddr + (uint64_t)(int64_t)row.start <= elf_vaddr) {
			found = frames->base_vaddr + (uint64_t)(int64_t)row.entry;
			*ret_function = frames->base_vaddr + (uint64_t)(int64_t)row.start;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return found;
}

struct op_cursor opd_eh_frame_read(const struct opd_eh_frame *frames, uint64_t elf_vaddr,
				   size_t size, struct op_buf *room)
{
	struct op_cursor table = op_cursor_over(frames->bytes.items, frames->bytes.count);
	uint64_t file_offset, left;

	if (table.size) {
		op_cursor_seek(&table, elf_vaddr - frames->bytes_vaddr);
		return op_cursor_slice(&table, OP_MIN(size, op_cursor_left(&table)));
	}
	room->count = 0;
	if (op_elf_locate(frames->elf, elf_vaddr, &file_offset, &left))
		op_elf_read(frames->elf, file_offset, OP_MIN(size, left), size, room);
	return op_cursor_over(room->items, room->count);
}
