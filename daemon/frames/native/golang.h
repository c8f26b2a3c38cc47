/*
 * Rules for Go, which has no .eh_frame. Its runtime's own table gives the size of the frame at
 * each instruction, so frameless functions keep their callers. Go 1.18 and later.
 */
#ifndef OPD_FRAMES_NATIVE_GOLANG_H
#define OPD_FRAMES_NATIVE_GOLANG_H

#include "daemon/frames/native/rule.h"
#include "libop/elf/golang.h"

struct opd_go_function {
	uint64_t start_vaddr, end_vaddr;
	uint32_t name_offset, sizes_offset;
	uint8_t flags;
};

/* False if the address is not in a function of the table. */
bool opd_go_find(const struct op_elf *elf, const struct op_go_table *table, uint64_t elf_vaddr,
		 struct opd_go_function *ret);
/* Replaces a function literal, such as f.func1, with the function in which it was written. */
bool opd_go_find_parent(const struct op_elf *elf, const struct op_go_table *table,
			struct opd_go_function *function);
bool opd_go_decode(const struct op_elf *elf, const struct op_go_table *table,
		   const struct opd_arch *arch, const struct opd_go_function *function,
		   uint64_t elf_vaddr, struct opd_rule_draft *ret);

#endif
