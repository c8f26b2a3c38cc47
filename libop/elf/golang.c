#include "libop/elf/golang.h"

#include "libop/elf/entries.h"
#include "libop/elf/sparse.h"

#define MAX_FUNCTIONS (UINT64_C(4) << 20)
#define MAX_NAME_BYTES (UINT64_C(256) << 20)
#define HEADER_SIZE 72
#define MAX_SEARCHED_BYTES (UINT64_C(256) << 20)
#define MAX_TRIES 8
#define TABLE_ALIGNMENT 8
/* In words: after a pointer, six slices and three addresses (runtime/symtab.go). */
#define MODULE_TEXT_FIELD 22

static unsigned version_of(uint32_t magic)
{
	switch (magic) {
	case 0xfffffffa:
		return 16;
	case 0xfffffff0:
		return 18;
	case 0xfffffff1:
		return 20;
	default:
		return 0;
	}
}

static bool parse_header(const struct op_elf *elf, struct op_go_table *table)
{
	OP_AUTO_BUF bytes = { 0 };

	op_elf_read(elf, table->file_offset, HEADER_SIZE, HEADER_SIZE, &bytes);
	struct op_cursor cursor = op_cursor_over(bytes.items, bytes.count);

	table->version = version_of(op_elf_u32(elf, &cursor));
	op_cursor_u16(&cursor);
	table->quantum = op_cursor_u8(&cursor);
	op_cursor_u8(&cursor);
	table->field_size = table->version >= 18 ? 4 : elf->address_size;
	table->function_count = op_elf_word(elf, &cursor);
	op_elf_word(elf, &cursor); /* the count of files */
	table->text_vaddr = table->version >= 18 ? op_elf_word(elf, &cursor) : 0;
	table->names_offset = op_elf_word(elf, &cursor);
	table->names_end = op_elf_word(elf, &cursor);
	op_elf_word(elf, &cursor); /* the names of files */
	table->values_offset = op_elf_word(elf, &cursor);
	table->functions_offset = op_elf_word(elf, &cursor);
	return !cursor.failed && table->version && table->function_count <= MAX_FUNCTIONS &&
	       table->size <= elf->file_size - table->file_offset &&
	       table->names_offset <= table->names_end && table->names_end <= table->size &&
	       table->names_end - table->names_offset <= MAX_NAME_BYTES &&
	       table->values_offset <= table->size && table->functions_offset <= table->size;
}

/*
 * A pointer in the program's data. Some linkers leave that to a relocation, and put 0 in its place.
 */
static uint64_t read_pointer(const struct op_elf *elf, uint64_t elf_vaddr)
{
	const struct op_elf_section *relocations = op_elf_section_named(elf, ".rela.dyn");
	OP_AUTO_FREE struct op_elf_window window = { .elf = elf };
	uint64_t file_offset, room, size = elf->address_size;

	if (!op_elf_locate(elf, elf_vaddr, &file_offset, &room))
		return 0;
	struct op_cursor cursor = op_elf_window_at(&window, file_offset, size);
	uint64_t pointer = op_elf_word(elf, &cursor);

	if (!relocations)
		relocations = op_elf_section_named(elf, ".rela");
	if (pointer || !relocations)
		return pointer;
	OP_AUTO_FREE struct op_elf_entries table = op_elf_relocations(elf, relocations);

	for (GElf_Rela relocation; op_elf_next_relocation(&table, &relocation);)
		if (relocation.r_offset == elf_vaddr)
			return (uint64_t)relocation.r_addend;
	return 0;
}

/*
 * From Go 1.26 the header no longer has the start of Go's code. The runtime's moduledata has, and
 * since then it lies in a section of its own. Its first field points to the header.
 */
static bool find_base(const struct op_elf *elf, uint64_t header_vaddr, struct op_go_table *table)
{
	const struct op_elf_section *module = op_elf_section_named(elf, ".go.module");
	uint64_t word = elf->address_size;

	if (table->version < 18 || table->text_vaddr)
		return true;
	if (module && read_pointer(elf, module->elf_vaddr) == header_vaddr)
		table->text_vaddr = read_pointer(elf, module->elf_vaddr + MODULE_TEXT_FIELD * word);
	else
		table->text_vaddr = read_pointer(elf, header_vaddr + 8 + 2 * word);
	return table->text_vaddr;
}

static bool read_table_at(const struct op_elf *elf, const struct op_elf_section *section,
			  uint64_t offset, struct op_go_table *ret)
{
	*ret = (struct op_go_table){ .file_offset = section->file_offset + offset,
				     .size = section->size - offset };
	return parse_header(elf, ret) && find_base(elf, section->elf_vaddr + offset, ret);
}

/* Before Go 1.26, the C linker merges a position-independent program's table with other data. */
static bool search_for_table(const struct op_elf *elf, struct op_go_table *ret)
{
	const struct op_elf_section *section = op_elf_section_named(elf, ".data.rel.ro");
	OP_AUTO_FREE struct op_elf_window window = { .elf = elf };
	unsigned tries = 0;

	if (!section || !op_elf_section_named(elf, ".go.buildinfo"))
		return false;
	for (uint64_t at = 0; at < OP_MIN(section->size, MAX_SEARCHED_BYTES);
	     at += TABLE_ALIGNMENT) {
		if (at % OP_ELF_WINDOW_SIZE == 0)
			at += op_leading_hole(elf->fd, section->file_offset + at,
					      section->size - at) &
			      -(uint64_t)OP_ELF_WINDOW_SIZE;
		struct op_cursor cursor = op_elf_window_at(&window, section->file_offset + at, 8);
		bool has_magic = version_of(op_elf_u32(elf, &cursor)) && !op_cursor_u16(&cursor) &&
				 op_cursor_u8(&cursor) &&
				 op_cursor_u8(&cursor) == elf->address_size;

		if (cursor.failed || (has_magic && ++tries > MAX_TRIES))
			return false;
		if (has_magic && read_table_at(elf, section, at, ret))
			return true;
	}
	return false;
}

bool op_elf_read_go_table(const struct op_elf *elf, struct op_go_table *ret)
{
	const struct op_elf_section *section = op_elf_section_named(elf, ".gopclntab");

	if (!section)
		section = op_elf_section_named(elf, ".data.rel.ro.gopclntab");
	return section ? read_table_at(elf, section, 0, ret) : search_for_table(elf, ret);
}

void op_elf_extract_go(const struct op_elf *elf, struct op_symtab_writer *writer)
{
	OP_AUTO_FREE struct op_elf_window index = { .elf = elf };
	OP_AUTO_FREE struct op_elf_window details = { .elf = elf };
	struct op_go_table table;

	if (!op_elf_read_go_table(elf, &table))
		return;
	uint64_t functions = table.file_offset + table.functions_offset, previous = 0;
	uint64_t names = table.file_offset + table.names_offset;
	size_t field = table.field_size;

	op_symtab_copy_names(writer, elf, names,
			     op_leading_data(elf->fd, names, table.names_end - table.names_offset));
	for (uint64_t i = 0; i < table.function_count && !writer->failure; i++) {
		struct op_cursor row =
			op_elf_window_at(&index, functions + i * 2 * field, 3 * field);
		uint64_t start = op_elf_uint(elf, &row, field);
		uint64_t detail_offset = op_elf_uint(elf, &row, field);
		uint64_t end = op_elf_uint(elf, &row, field);

		/* Reading only forwards bounds the work. */
		if (row.failed || end < start || detail_offset <= previous ||
		    detail_offset > table.size)
			return;
		previous = detail_offset;
		struct op_cursor name =
			op_elf_window_at(&details, functions + detail_offset + field, 4);

		if (name.failed)
			return;
		op_symtab_put(writer,
			      (struct op_symtab_entry){
				      .address = table.text_vaddr + start,
				      .size = (uint32_t)(end - start),
				      .kind = OP_SYMTAB_FUNCTION,
				      .binding = STB_GLOBAL,
			      },
			      op_elf_u32(elf, &name));
	}
}
