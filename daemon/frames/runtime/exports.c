#include "daemon/frames/runtime/exports.h"

#include "libop/base/file.h"
#include "libop/elf/lookup.h"

void opd_exports_deinit(struct opd_exports *file)
{
	op_elf_deinit(&file->elf);
}

static struct opd_export find(struct op_elf *elf, uint32_t type, const char *name)
{
	bool is_usable = elf->address_size == 8 && !elf->big_endian && op_elf_load_sections(elf);
	OP_AUTO_SYMBOLS table = op_elf_symbols(is_usable ? elf : NULL, type);
	GElf_Sym symbol;

	return op_elf_find_symbol(&table, name, &symbol) ?
		       (struct opd_export){ symbol.st_value, symbol.st_size } :
		       (struct opd_export){ 0 };
}

struct opd_export opd_exports_find(struct opd_exports *file, const char *name)
{
	return find(&file->elf, SHT_DYNSYM, name);
}

struct opd_export opd_exports_find_any(struct opd_exports *file, const char *name)
{
	struct opd_export found = opd_exports_find(file, name);

	return found.elf_vaddr ? found : find(&file->elf, SHT_SYMTAB, name);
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
