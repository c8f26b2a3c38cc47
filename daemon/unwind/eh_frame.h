/*
 * A file's .eh_frame, or one function's part of it, in memory for libdw to decode. libelf believes
 * a file's headers, so it is never shown the file: the bytes are read here, within bounds, and
 * wrapped in headers of our own.
 */
#ifndef OPD_UNWIND_EH_FRAME_H
#define OPD_UNWIND_EH_FRAME_H

#include <elfutils/libdw.h>

#include "libop/elf/file.h"

/* A zeroed one is empty. */
struct opd_eh_frame {
	struct op_buf bytes;
	Elf *elf;
	Dwarf_CFI *table; /* NULL if empty */
};

void opd_eh_frame_deinit(struct opd_eh_frame *frame);

/* The size of all of it; 0 if the file has no such section. `elf` has its sections loaded. */
uint64_t opd_eh_frame_size(const struct op_elf *elf);
void opd_eh_frame_load(struct opd_eh_frame *frame, const struct op_elf *elf);
/* Only the entry that may cover the address, found through the file's index. */
void opd_eh_frame_load_entry(struct opd_eh_frame *frame, const struct op_elf *elf,
			     uint64_t elf_vaddr);

#endif
