/* One function's entry of .eh_frame, with the common entry (CIE) that it refers to. */
#ifndef OPD_FRAMES_NATIVE_ENTRY_H
#define OPD_FRAMES_NATIVE_ENTRY_H

#include "daemon/frames/native/eh_frame.h"

/* A zeroed one is empty. It is good until the next entry is taken from its table. */
struct opd_unwind_entry {
	struct op_buf bytes; /* those that had to be read from the file */
	const struct op_elf_cie *cie;
	uint64_t start_vaddr, size; /* of the function */
	struct op_cursor instructions;
};

/* Takes the entry that may cover the address, if there is one and it can be read. */
void opd_unwind_entry_init(struct opd_unwind_entry *entry, struct opd_eh_frame *frames,
			   uint64_t elf_vaddr);
/* The same for an entry that opd_eh_frame_find() has found. */
void opd_unwind_entry_init_at(struct opd_unwind_entry *entry, struct opd_eh_frame *frames,
			      uint64_t entry_vaddr);
void opd_unwind_entry_deinit(struct opd_unwind_entry *entry);

#endif
