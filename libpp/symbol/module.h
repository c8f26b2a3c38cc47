/*
 * Where the kernel put each code section of a module. Its layout differs between versions and
 * architectures, so it is not imitated: a function that kallsyms listed shows where its section
 * lay.
 */
#ifndef PP_SYMBOL_MODULE_H
#define PP_SYMBOL_MODULE_H

#include "libpp/symbol/tables.h"

struct pp_placed_section {
	const struct op_elf_section *section;
	uint64_t offset; /* in the image */
};

struct pp_module_layout OP_VEC_BODY(struct pp_placed_section);

/* `kallsyms` may be empty. The module was loaded at `start`. */
void pp_module_place(struct pp_module_layout *layout, const struct op_elf *elf,
		     const struct pp_tables *kallsyms, uint64_t start);
/* The name of the section that holds an offset of the module, or NULL. */
const char *pp_module_locate(const struct pp_module_layout *layout, uint64_t offset,
			     uint64_t *ret_into);

#endif
