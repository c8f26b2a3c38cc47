/* Finding one symbol by its name, without loading the table or its names. */
#ifndef OP_ELF_LOOKUP_H
#define OP_ELF_LOOKUP_H

#include "libop/elf/entries.h"

/* Among those that the file defines. */
bool op_elf_find_symbol(struct op_elf_symbols *table, const char *name, GElf_Sym *ret);
bool op_elf_imports(struct op_elf_symbols *table, const char *name);

#endif
