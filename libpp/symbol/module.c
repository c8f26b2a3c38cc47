/*
 * Where the kernel put each code section of a module. Its layout differs between versions and
 * architectures, so it is not imitated: a function that kallsyms listed shows where its section
 * lay.
 */
#include "libop/elf/extract.h"
#include "libpp/symbol/private.h"

#define MAX_TRIES 4

static bool is_placed(const struct pp_binary *binary, const struct op_elf_section *section)
{
	op_for_each (placed, &binary->placed)
		if (placed->section == section)
			return true;
	return false;
}

static void place_by_symbols(struct pp_binary *binary, const struct pp_file *file)
{
	Elf *elf = elf_begin(file->elf.fd, ELF_C_READ_MMAP, NULL);
	Elf_Scn *table = pp_elf_section(elf, ".symtab");
	Elf_Data *symbols = elf_getdata(table, NULL);
	OP_AUTO_FREE uint8_t *tries = op_calloc(file->elf.sections.count, 1);
	GElf_Shdr header;
	GElf_Sym symbol;

	for (int i = 0; gelf_getshdr(table, &header) && gelf_getsym(symbols, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC ||
		    symbol.st_shndx >= file->elf.sections.count ||
		    tries[symbol.st_shndx] == MAX_TRIES)
			continue;
		const struct op_elf_section *section = &file->elf.sections.items[symbol.st_shndx];
		uint64_t runtime_addr;

		tries[symbol.st_shndx]++;
		if (!is_placed(binary, section) && strncmp(section->name, ".init", 5) != 0 &&
		    pp_tables_find_name(&binary->kept,
					elf_strptr(elf, header.sh_link, symbol.st_name),
					&runtime_addr))
			op_vec_push(&binary->placed, { section, runtime_addr - symbol.st_value -
									binary->image.start });
	}
	elf_end(elf);
}

static void place_sections(struct pp_binary *binary)
{
	binary->placed_known = true;
	pp_binary_load_tables(binary, false);
	pp_finder_seek(&binary->finder, PP_WANT_SYMBOLS);
	const struct pp_file *file = binary->finder.symbols;

	if (!file)
		return;
	elf_version(EV_CURRENT);
	if (binary->kept.count)
		place_by_symbols(binary, file);
	else if (op_elf_leading_text(&file->elf))
		op_vec_push(&binary->placed,
			    { &file->elf.sections.items[op_elf_leading_text(&file->elf)], 0 });
}

const char *pp_module_locate(struct pp_binary *binary, uint64_t offset, uint64_t *ret_into)
{
	if (!binary->placed_known)
		place_sections(binary);
	op_for_each (placed, &binary->placed)
		if (offset - placed->offset < placed->section->size) {
			*ret_into = offset - placed->offset;
			return placed->section->name;
		}
	return NULL;
}

bool pp_module_address(struct pp_binary *binary, uint64_t offset, uint64_t *ret_address)
{
	const char *name = pp_module_locate(binary, offset, ret_address);
	const struct pp_debug *debug = name ? pp_binary_debug(binary, PP_DEBUG_ALL) : NULL;
	GElf_Shdr header;

	if (debug && gelf_getshdr(pp_elf_section(debug->elf, name), &header))
		*ret_address += header.sh_addr;
	return name;
}
