/* Symbols, through bfd, of what is not ELF: the Windows programs that Wine maps, for one. */
#ifndef PP_SYMBOL_FOREIGN_H
#define PP_SYMBOL_FOREIGN_H

#include "libop/elf/symtab.h"

/* Writes the file's symbols and segments. False if bfd does not know its format. */
bool pp_foreign_extract(const char *path, int fd, struct op_symtab_writer *writer);

#endif
