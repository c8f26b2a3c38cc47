#include "daemon/track/linkage.h"

#include <limits.h>

#include "libop/base/file.h"
#include "libop/base/hash.h"
#include "libop/elf/lookup.h"

/* The files that export these call mremap() only to resize data. */
static const char *const data_movers[] = {
	"elf_begin", "luaJIT_setmode", "node_module_register", "numa_available", "PyInit_mmap",
	"ruby_init", "sqlite3_open",   "wl_display_create",    "zend_execute",
};

uint64_t opd_linkage_name(const char *path)
{
	const char *name = op_basename(path);

	return op_hash64(name, strlen(name));
}

static bool imports_mremap_for_code(struct op_elf_symbols *table)
{
	GElf_Sym symbol;

	if (!op_elf_imports(table, "mremap"))
		return false;
	for (size_t i = 0; i < OP_ARRAY_SIZE(data_movers); i++)
		if (op_elf_find_symbol(table, data_movers[i], &symbol))
			return false;
	return true;
}

static uint64_t name_at(struct op_elf_window *window, const struct op_elf_symbols *table,
			uint64_t offset)
{
	if (offset >= table->names_size)
		return 0;

	struct op_cursor names =
		op_elf_window_at(window, table->names_offset + offset,
				 (size_t)OP_MIN(table->names_size - offset, PATH_MAX));
	const char *name = op_cursor_string(&names);

	return names.failed ? 0 : opd_linkage_name(name);
}

static void read_elf(const struct op_elf *elf, struct opd_linkage *linkage)
{
	OP_AUTO_FREE struct op_elf_entries dynamic = op_elf_dynamic(elf);
	OP_AUTO_SYMBOLS table = op_elf_symbols(elf, SHT_DYNSYM);
	OP_AUTO_FREE struct op_elf_window window = { .elf = elf };
	bool is_program = elf->type == ET_EXEC;

	op_for_each (header, &elf->headers)
		if (header->type == PT_LOAD && (header->flags & PF_X) && !linkage->code_size) {
			linkage->code_offset = header->file_offset;
			linkage->code_size = header->file_size;
		}
	for (GElf_Dyn entry; op_elf_next_dynamic(&dynamic, &entry);) {
		if (entry.d_tag == DT_SONAME)
			linkage->soname = name_at(&window, &table, entry.d_un.d_val);
		else if (entry.d_tag == DT_NEEDED && linkage->needed_count < OPD_MAX_NEEDED)
			linkage->needed[linkage->needed_count++] =
				name_at(&window, &table, entry.d_un.d_val);
		else if (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE))
			is_program = true;
	}
	linkage->may_move_code =
		(is_program && !linkage->needed_count) || imports_mremap_for_code(&table);
}

struct opd_linkage *opd_linkage_read(int fd)
{
	OP_AUTO_FREE struct opd_linkage *linkage =
		op_malloc(sizeof(*linkage) + OPD_MAX_NEEDED * sizeof(*linkage->needed));
	OP_AUTO_ELF elf = { 0 };
	OP_AUTO(op_error) *not_elf = op_elf_init(&elf, fd);

	*linkage = (struct opd_linkage){ 0 };
	if (!not_elf) {
		op_elf_load_sections(&elf);
		read_elf(&elf, linkage);
	}
	return op_memdup(linkage,
			 sizeof(*linkage) + linkage->needed_count * sizeof(*linkage->needed));
}
