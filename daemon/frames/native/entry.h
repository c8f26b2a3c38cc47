/*
 * One function's entry of .eh_frame, made ready for libdw to decode. libdw allocates and fills
 * whatever an entry's register numbers and saved states call for, here on the thread that drains
 * the rings, and it holds each table whole. So it is shown only the one entry, once that has been
 * checked, wrapped in the ELF headers that it insists on. doc/performance.md has the figures.
 */
#ifndef OPD_FRAMES_NATIVE_ENTRY_H
#define OPD_FRAMES_NATIVE_ENTRY_H

#include <elfutils/libdw.h>

#include "daemon/frames/native/eh_frame.h"

/* A zeroed one is empty. */
struct opd_unwind_entry {
	struct op_buf bytes;
	Elf *elf;
	Dwarf_CFI *table; /* NULL if empty */
	bool restores_state;
};

/* Takes the entry that may cover the address, if there is one and it is sound. */
void opd_unwind_entry_init(struct opd_unwind_entry *entry, struct opd_eh_frame *frames,
			   uint64_t elf_vaddr);
/* The same for an entry that opd_eh_frame_find() has found. */
void opd_unwind_entry_init_at(struct opd_unwind_entry *entry, struct opd_eh_frame *frames,
			      uint64_t entry_vaddr);
void opd_unwind_entry_deinit(struct opd_unwind_entry *entry);

#endif
