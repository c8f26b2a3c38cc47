#include "libpp/symbol/module.h"

#include "libop/base/text.h"
#include "libop/elf/entries.h"
#include "libop/elf/extract.h"

#define MAX_TRIES 4

void pp_module_place(struct pp_module_layout *layout, const struct op_elf *elf,
		     const struct pp_tables *kallsyms, uint64_t start)
{
	OP_AUTO_SYMBOLS symbols = op_elf_symbols(elf, SHT_SYMTAB);
	OP_AUTO_FREE uint8_t *tries = op_calloc(elf->sections.count, 1);
	uint64_t runtime_addr;

	if (!kallsyms->count && op_elf_leading_text(elf))
		op_vec_push(layout, { &elf->sections.items[op_elf_leading_text(elf)], 0 });
	for (GElf_Sym symbol; kallsyms->count && op_elf_next_symbol(&symbols, &symbol);) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC ||
		    symbol.st_shndx >= elf->sections.count || tries[symbol.st_shndx] == MAX_TRIES)
			continue;
		const struct op_elf_section *section = &elf->sections.items[symbol.st_shndx];

		tries[symbol.st_shndx]++;
		if (op_starts_with(section->name, ".init") ||
		    !pp_tables_find_name(kallsyms, op_elf_symbol_name(&symbols, &symbol),
					 &runtime_addr))
			continue;
		op_vec_push(layout, { section, runtime_addr - symbol.st_value - start });
		tries[symbol.st_shndx] = MAX_TRIES;
	}
}

const char *pp_module_locate(const struct pp_module_layout *layout, uint64_t offset,
			     uint64_t *ret_into)
{
	op_for_each (placed, layout)
		if (offset - placed->offset < placed->section->size) {
			*ret_into = offset - placed->offset;
			return placed->section->name;
		}
	return NULL;
}
