/* From a kallsyms listing to the symbol table of the kernel or of one module, a line at a time. */
#ifndef OP_ELF_KALLSYMS_H
#define OP_ELF_KALLSYMS_H

#include "libop/elf/symtab.h"

/*
 * Fails with EPERM if the listing hides its addresses, and with ENOENT if it has no code of this
 * image where the image lay.
 */
OP_MUST_CHECK struct op_error *op_kallsyms_extract(int fd, const struct op_image *image,
						   struct op_symtab_writer *writer);

#endif
