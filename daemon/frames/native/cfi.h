/*
 * Rules from DWARF's call frame information (DWARF 5, section 6.4). An entry is a program that
 * builds a table, with a row for each stretch of a function and a column for each register. It is
 * run as far as the row that is wanted, in constant memory. doc/architecture.md says why this is
 * not left to libdw.
 */
#ifndef OPD_FRAMES_NATIVE_CFI_H
#define OPD_FRAMES_NATIVE_CFI_H

#include "daemon/frames/native/entry.h"
#include "daemon/frames/native/rule.h"

/* False if the entry, which may be empty, has no rule there to follow. Expressions go in `pool`. */
bool opd_cfi_decode(const struct opd_unwind_entry *entry, const struct opd_arch *arch,
		    uint64_t elf_vaddr, struct op_interner *pool, struct opd_rule_draft *ret);

#endif
