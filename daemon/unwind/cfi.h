/* Rules from a file's .eh_frame, decoded by libdw. Once loaded, it holds no descriptor. */
#ifndef OPD_UNWIND_CFI_H
#define OPD_UNWIND_CFI_H

#include <elfutils/libdw.h>

#include "daemon/unwind/rule.h"
#include "libop/elf/file.h"

struct opd_cfi {
	Elf *elf;
	Dwarf_CFI *table; /* NULL if the file has none */
	size_t size; /* of what was loaded */
};

/* `elf` has its sections loaded. Tables beyond a limit are taken for none. */
void opd_cfi_init(struct opd_cfi *cfi, const struct op_elf *elf);
void opd_cfi_deinit(struct opd_cfi *cfi);

/* False if there is no rule there that can be followed. Expressions go in `pool`. */
bool opd_cfi_decode(const struct opd_cfi *cfi, const struct opd_arch *arch, uint64_t elf_vaddr,
		    struct op_interner *pool, struct opd_rule_draft *ret);

#endif
