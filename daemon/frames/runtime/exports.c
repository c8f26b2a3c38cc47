#include "daemon/frames/runtime/exports.h"

#include "libop/base/file.h"

/* Of each table. Node.js, the largest runtime, exports 3 MB of names. */
#define MAX_NAMES_SIZE ((size_t)16 << 20)

void opd_exports_deinit(struct opd_exports *file)
{
	op_elf_deinit(&file->elf);
	op_elf_symbols_deinit(&file->dynamic);
	op_elf_symbols_deinit(&file->full);
}

static struct opd_export find(struct op_elf *elf, uint32_t type, struct op_elf_symbols *table,
			      const char *name)
{
	GElf_Sym symbol;

	if (!table->entries.elf && elf->address_size == 8 && !elf->big_endian &&
	    op_elf_load_sections(elf))
		*table = op_elf_symbols(elf, type);
	table->entries.next = 0;
	while (table->names_size <= MAX_NAMES_SIZE && op_elf_next_symbol(table, &symbol))
		if (symbol.st_shndx != SHN_UNDEF &&
		    !strcmp(op_elf_symbol_name(table, &symbol), name))
			return (struct opd_export){ symbol.st_value, symbol.st_size };
	return (struct opd_export){ 0 };
}

struct opd_export opd_exports_find(struct opd_exports *file, const char *name)
{
	return find(&file->elf, SHT_DYNSYM, &file->dynamic, name);
}

struct opd_export opd_exports_find_any(struct opd_exports *file, const char *name)
{
	struct opd_export found = opd_exports_find(file, name);

	return found.elf_vaddr ? found : find(&file->elf, SHT_SYMTAB, &file->full, name);
}

static bool is_in_bss(const struct op_elf *elf, uint64_t elf_vaddr, size_t size)
{
	op_for_each (section, &elf->sections)
		if (section->type == SHT_NOBITS && size <= section->size &&
		    elf_vaddr - section->elf_vaddr <= section->size - size)
			return true;
	return false;
}

bool opd_exports_read(const struct opd_exports *file, uint64_t elf_vaddr, void *ret, size_t size)
{
	uint64_t file_offset, left;

	if (op_elf_locate(&file->elf, elf_vaddr, &file_offset, &left))
		return size <= left && op_read_at(file->elf.fd, ret, size, file_offset);
	memset(ret, 0, size);
	return elf_vaddr && is_in_bss(&file->elf, elf_vaddr, size);
}
