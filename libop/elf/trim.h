/*
 * Cutting a symbol table down to what some samples need. Each needed place gets the same name from
 * the result as from the whole, and any other gets that name, a vaguer one (".plt") or none.
 *
 * An entry with a size stays if it reaches a needed range. A label has no size, and ends at the
 * next entry of any kind. So in each gap between two ranges, the entries that start last stay, and
 * a boundary takes the place of the one that starts first:
 *
 *	whole     a:   b:   c:   d:   e:
 *	needed      ##             ##
 *	trimmed   a:   |         d:   |
 *
 * Reports tell static functions of one name apart, so such a function brings its namesakes, and the
 * entries that name their source files. The table is streamed, twice, and never held in memory.
 */
#ifndef OP_ELF_TRIM_H
#define OP_ELF_TRIM_H

#include "libop/elf/symtab.h"

/* `fd` is a table that this process wrote or has checked. The writer is left to be finished. */
void op_symtab_trim(int fd, const union op_needed *needed, struct op_symtab_writer *writer);

#endif
