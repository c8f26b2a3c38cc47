#include "daemon/track/linkage.h"

#include <limits.h>

#include "libop/base/file.h"
#include "libop/base/hash.h"
#include "libop/base/table.h"
#include "libop/elf/entries.h"

enum { MAX_SOUGHT_NAME = 32 };

union offsets OP_TABLE_BODY(uint64_t);

/* The files that export these call mremap() only to resize data. */
static const char *const data_movers[] = {
	"node_module_register",
	"PyInit_mmap",
	"sqlite3_open",
	"zend_execute",
};

uint64_t opd_linkage_name(const char *path)
{
	const char *name = op_basename(path);

	return op_hash64(name, strlen(name));
}

static struct op_cursor names_at(struct op_elf_window *window, const struct op_elf_symbols *table,
				 uint64_t offset, size_t size)
{
	if (offset >= table->names_size)
		return op_cursor_over(NULL, 0);
	return op_elf_window_at(window, table->names_offset + offset,
				(size_t)OP_MIN(table->names_size - offset, size));
}

/* A linker may store a name as the end of a longer one, so it can lie in several places. */
static void find_name(struct op_elf_window *window, const struct op_elf_symbols *table,
		      const char *name, union offsets *ret)
{
	size_t size = strlen(name) + 1;

	for (uint64_t offset = 0; offset < table->names_size;
	     offset += OP_ELF_WINDOW_SIZE - MAX_SOUGHT_NAME) {
		struct op_cursor part = names_at(window, table, offset, OP_ELF_WINDOW_SIZE);
		const uint8_t *at = part.bytes;

		while (!part.failed &&
		       (at = memmem(at, part.size - (size_t)(at - part.bytes), name, size)))
			op_set_id(ret, offset + (uint64_t)(at++ - part.bytes));
	}
}

/* This holds only a window of the names, of which a compiler has megabytes. */
static bool has_symbol(struct op_elf_window *window, struct op_elf_symbols *table, const char *name,
		       bool is_import)
{
	OP_CLEANUP(op_table_deinit) union offsets places = { 0 };
	GElf_Sym symbol;

	find_name(window, table, name, &places);
	for (table->entries.next = 0; places.count && op_elf_next_symbol(table, &symbol);)
		if ((symbol.st_shndx == SHN_UNDEF) == is_import &&
		    op_set_find(&places, symbol.st_name) != OP_NONE)
			return true;
	return false;
}

static bool imports_mremap_for_code(struct op_elf_window *window, struct op_elf_symbols *table)
{
	if (!has_symbol(window, table, "mremap", true))
		return false;
	for (size_t i = 0; i < OP_ARRAY_SIZE(data_movers); i++)
		if (has_symbol(window, table, data_movers[i], false))
			return false;
	return true;
}

static uint64_t name_at(struct op_elf_window *window, const struct op_elf_symbols *table,
			uint64_t offset)
{
	struct op_cursor names = names_at(window, table, offset, PATH_MAX);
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
		(is_program && !linkage->needed_count) || imports_mremap_for_code(&window, &table);
}

struct opd_linkage *opd_linkage_read(int fd)
{
	OP_AUTO_FREE struct opd_linkage *linkage =
		op_malloc(sizeof(*linkage) + OPD_MAX_NEEDED * sizeof(*linkage->needed));
	OP_AUTO_ELF elf = { 0 };
	OP_AUTO(op_error) *not_elf = op_elf_init(&elf, fd);

	*linkage = (struct opd_linkage){ 0 };
	if (!not_elf)
		read_elf(&elf, linkage);
	return op_memdup(linkage,
			 sizeof(*linkage) + linkage->needed_count * sizeof(*linkage->needed));
}
