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

/*
 * The same for an image that is stored at another address than `true_start`, where it lies: a
 * module at its `start`, and the kernel at its `anchor_addr`. Nothing that is written tells the
 * true one.
 */
OP_MUST_CHECK struct op_error *op_kallsyms_extract_moved(int fd, const struct op_image *image,
							 uint64_t true_start,
							 struct op_symtab_writer *writer);

#endif
