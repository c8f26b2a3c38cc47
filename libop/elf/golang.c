#include "libop/elf/golang.h"

#define MAX_FUNCTIONS (UINT64_C(4) << 20)
#define MAX_NAME_BYTES (UINT64_C(256) << 20)
#define HEADER_SIZE 72
#define MAX_TEXT_PADDING 64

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

/* Where the header leaves the base to the loader, it is certain only if all of .text is Go's. */
static bool find_base(const struct op_elf *elf, struct op_go_table *table)
{
	const struct op_elf_section *text = op_elf_section_named(elf, ".text");
	OP_AUTO_BUF bytes = { 0 };

	if (table->version < 18 || table->text_vaddr)
		return true;
	op_elf_read(elf, table->file_offset + table->functions_offset + table->function_count * 8,
		    4, 4, &bytes);
	struct op_cursor end = op_cursor_over(bytes.items, bytes.count);

	if (!text || text->size - op_elf_u32(elf, &end) > MAX_TEXT_PADDING)
		return false;
	table->text_vaddr = text->elf_vaddr;
	return true;
}

bool op_elf_read_go_table(const struct op_elf *elf, struct op_go_table *ret)
{
	const struct op_elf_section *section = op_elf_section_named(elf, ".gopclntab");

	if (!section)
		section = op_elf_section_named(elf, ".data.rel.ro.gopclntab");
	if (!section)
		return false;
	*ret = (struct op_go_table){ .file_offset = section->file_offset, .size = section->size };
	return parse_header(elf, ret) && find_base(elf, ret);
}

void op_elf_extract_go(const struct op_elf *elf, struct op_symtab_writer *writer)
{
	OP_AUTO_FREE struct op_elf_window index = { .elf = elf };
	OP_AUTO_FREE struct op_elf_window details = { .elf = elf };
	struct op_go_table table;

	if (!op_elf_read_go_table(elf, &table))
		return;
	uint64_t functions = table.file_offset + table.functions_offset, previous = 0;
	size_t field = table.field_size;

	op_symtab_copy_names(writer, elf, table.file_offset + table.names_offset,
			     table.names_end - table.names_offset);
	for (uint64_t i = 0; i < table.function_count && !writer->failure; i++) {
		struct op_cursor row =
			op_elf_window_at(&index, functions + i * 2 * field, 3 * field);
		uint64_t start = op_elf_uint(elf, &row, field);
		uint64_t detail_offset = op_elf_uint(elf, &row, field);
		uint64_t end = op_elf_uint(elf, &row, field);

		/* Reading only forwards bounds the work. */
		if (row.failed || end < start || detail_offset < previous ||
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
