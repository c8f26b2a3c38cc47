/*
 * A file's .eh_frame and its index. They are read from the file as they are needed, or from memory
 * once they have been loaded. Of a large table, few entries are ever needed, so only the index is
 * loaded. A file that has no index gets one when it is loaded. .debug_frame differs only in its
 * entries' ids, and is rewritten as it is loaded.
 */
#ifndef OPD_FRAMES_NATIVE_EH_FRAME_H
#define OPD_FRAMES_NATIVE_EH_FRAME_H

#include "libop/elf/frames.h"

/* As in .eh_frame_hdr: both are from the index's base. */
struct opd_index_row {
	int32_t start, entry;
};

struct opd_common_entry {
	uint64_t elf_vaddr;
	struct op_elf_cie cie;
	struct op_buf bytes; /* if it had to be read from the file */
};

struct opd_eh_frame {
	const struct op_elf *elf; /* little-endian, with its sections loaded */
	uint64_t base_vaddr, rows_file_offset;
	uint32_t row_count; /* 0 if the file has no index */

	const struct op_elf_section *debug_section; /* NULL for .eh_frame */
	uint64_t debug_size; /* once it is decompressed */

	bool is_loaded;
	OP_VEC(struct opd_index_row) rows;
	struct op_buf bytes; /* empty if they are left in the file */
	uint64_t bytes_vaddr;
	/* The latest first. Nearly all functions share two: with exception handlers, and without.
	 */
	struct opd_common_entry commons[2];
};

void opd_eh_frame_init(struct opd_eh_frame *frames, const struct op_elf *elf);
/* The same for .debug_frame, which is of no use until it is loaded. */
void opd_eh_frame_init_debug(struct opd_eh_frame *frames, const struct op_elf *elf);
void opd_eh_frame_deinit(struct opd_eh_frame *frames);

/* The most memory that loading takes; 0 if there is no section to load. */
uint64_t opd_eh_frame_size(const struct opd_eh_frame *frames);
void opd_eh_frame_load(struct opd_eh_frame *frames);

/* These two need the file open, for what is not loaded. */
/* The address of the last entry whose code begins at or before `elf_vaddr`; 0 if there is none. */
uint64_t opd_eh_frame_find(const struct opd_eh_frame *frames, uint64_t elf_vaddr,
			   uint64_t *ret_function);
/* Up to `size` bytes from there on. They are put in `room` unless the table is in memory. */
struct op_cursor opd_eh_frame_read(const struct opd_eh_frame *frames, uint64_t elf_vaddr,
				   size_t size, struct op_buf *room);

#endif
