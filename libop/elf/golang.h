/* The function table that Go's runtime needs, and that stripping therefore leaves. */
#ifndef OP_ELF_GOLANG_H
#define OP_ELF_GOLANG_H

#include "libop/elf/symtab.h"

struct op_go_table {
	uint64_t file_offset, size; /* up to the end of its section, which is all in the file */
	unsigned version; /* the Go release that brought this layout: 16, 18 or 20 */
	uint64_t quantum; /* the unit of code offsets in its value tables */
	uint64_t function_count;
	uint64_t text_vaddr; /* what the functions' entries count from; 0 in version 16 */
	size_t field_size; /* of an entry, and of the offset that follows it */
	/* From the table's start, and within it. */
	uint64_t names_offset, names_end, values_offset, functions_offset;
};

/* False if the file has none that can be trusted. Its sections have been loaded. */
bool op_elf_read_go_table(const struct op_elf *elf, struct op_go_table *ret);
void op_elf_extract_go(const struct op_elf *elf, struct op_symtab_writer *writer);

#endif
