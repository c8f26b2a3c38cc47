/* Rules from DWARF's call frame information, decoded by libdw. */
#ifndef OPD_FRAMES_NATIVE_CFI_H
#define OPD_FRAMES_NATIVE_CFI_H

#include "daemon/frames/native/entry.h"
#include "daemon/frames/native/rule.h"

/* False if the entry, which may be empty, has no rule there to follow. Expressions go in `pool`. */
bool opd_cfi_decode(const struct opd_unwind_entry *entry, const struct opd_arch *arch,
		    uint64_t elf_vaddr, struct op_interner *pool, struct opd_rule_draft *ret);

#endif
