/*
 * The one way through an ELF file's symbols, relocations and dynamic entries. libelf converts them,
 * a batch at a time: asked for a table itself, it would load all of it (doc/architecture.md).
 */
#ifndef OP_ELF_ENTRIES_H
#define OP_ELF_ENTRIES_H

#include "libop/elf/file.h"

struct op_elf_entries {
	struct op_buf batch; /* first, so that OP_AUTO_FREE guards these */
	const struct op_elf *elf;
	Elf_Type type;
	uint64_t file_offset, count;
	uint64_t next; /* an index, which may be set */
	uint64_t batch_start, batch_count;
};

/* There are none if the range is not all in the file. */
struct op_elf_entries op_elf_entries(const struct op_elf *elf, Elf_Type type, uint64_t file_offset,
				     uint64_t size);
/* Of a section of type SHT_REL or SHT_RELA. */
struct op_elf_entries op_elf_relocations(const struct op_elf *elf,
					 const struct op_elf_section *section);
struct op_elf_entries op_elf_dynamic(const struct op_elf *elf);

/* These return false at the end. Entries that lie in a hole say nothing, and are passed over. */
bool op_elf_next_relocation(struct op_elf_entries *entries, GElf_Rela *ret);
bool op_elf_next_dynamic(struct op_elf_entries *entries, GElf_Dyn *ret);

struct op_elf_symbols {
	struct op_elf_entries entries;
	uint64_t names_offset, names_size;
	struct op_buf names; /* once one has been asked for */
	bool is_dynamic, then_dynamic;
};

/* SHT_SYMTAB or SHT_DYNSYM, of a file whose sections are loaded. There are none in NULL. */
struct op_elf_symbols op_elf_symbols(const struct op_elf *elf, uint32_t type);
/* The one, and then the other. */
struct op_elf_symbols op_elf_all_symbols(const struct op_elf *elf);
void op_elf_symbols_deinit(struct op_elf_symbols *symbols);
#define OP_AUTO_SYMBOLS OP_CLEANUP(op_elf_symbols_deinit) struct op_elf_symbols

bool op_elf_next_symbol(struct op_elf_symbols *symbols, GElf_Sym *ret);
bool op_elf_symbol_at(struct op_elf_symbols *symbols, uint64_t index, GElf_Sym *ret);
/* For a symbol of the table that is being read; "" if it has none. This loads all its names. */
const char *op_elf_symbol_name(struct op_elf_symbols *symbols, const GElf_Sym *symbol);

/* The name is cut at 4,096 bytes, and has no NUL then. */
typedef void op_elf_name_visitor(void *context, const char *name, size_t length,
				 uint64_t elf_vaddr);

/* Gives the names of the symbols that are wanted, in no order, loading few. */
void op_elf_visit_names(struct op_elf_symbols *symbols, bool (*is_wanted)(const GElf_Sym *symbol),
			op_elf_name_visitor *visit, void *context);

#endif
