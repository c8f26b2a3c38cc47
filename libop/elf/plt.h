/*
 * Where a file's PLT stubs lead. Linkers lay stubs out in many ways, so none is assumed: each stub
 * is decoded to the GOT slot that it jumps through, and that slot's relocation names it.
 */
#ifndef OP_ELF_PLT_H
#define OP_ELF_PLT_H

#include "libop/elf/file.h"

struct op_stub {
	uint64_t target;
	uint64_t elf_vaddr;
	uint32_t size;
	bool resolved;
};

/* In order of target. */
struct op_stub_vec OP_VEC_BODY(struct op_stub);

struct op_plt {
	struct op_stub_vec by_symbol; /* the target is an index in .dynsym */
	struct op_stub_vec by_resolver; /* the target is the address of an ifunc */
};

void op_plt_init(struct op_plt *plt, const struct op_elf *elf);
void op_plt_deinit(struct op_plt *plt);

bool op_section_is_plt(const struct op_elf_section *section);
/* The index of the first stub whose target is not below this one. */
size_t op_stubs_find(const struct op_stub_vec *stubs, uint64_t target);

#endif
