/*
 * Rules for Go, which has no .eh_frame. Its runtime's own table gives the size of the frame at
 * each instruction, so frameless functions keep their callers. Go 1.18 and later.
 */
#ifndef OPD_UNWIND_GOLANG_H
#define OPD_UNWIND_GOLANG_H

#include "daemon/unwind/rule.h"
#include "libop/elf/golang.h"

/* False if the address is not in a function of the table. */
bool opd_go_decode(const struct op_elf *elf, const struct op_go_table *table,
		   const struct opd_arch *arch, uint64_t elf_vaddr, struct opd_rule_draft *ret);

#endif
