/*
 * From an ELF file to its symbol table: .symtab, .dynsym, PLT stubs, Go's function table, and the
 * bounds in .eh_frame. Each is streamed; what is damaged or over a limit is left out. The sections
 * of every file given here have been loaded.
 */
#ifndef OP_ELF_EXTRACT_H
#define OP_ELF_EXTRACT_H

#include "libop/elf/symtab.h"

/* 0 for NULL. */
uint64_t op_elf_richness(const struct op_elf *elf);
/* Either file may be NULL. Of a module, only .text is taken, and only if it is laid out first. */
void op_elf_extract(const struct op_elf *binary, const struct op_elf *debug,
		    struct op_symtab_writer *writer);

/*
 * The index of a module's .text, or 0 if other code precedes it. The kernel lays out code sections
 * in order, so only the first has a place that is known without kallsyms.
 */
size_t op_elf_leading_text(const struct op_elf *elf);

/* A part of op_elf_extract(). */
void op_elf_extract_frames(const struct op_elf *elf, struct op_symtab_writer *writer);

#endif
