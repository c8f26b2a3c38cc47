/* The function table that Go's runtime needs, and that stripping therefore leaves. */
#include "libop/elf/extract.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MAX_FUNCTIONS (UINT64_C(4) << 20)
#define MAX_NAME_BYTES (UINT64_C(256) << 20)
#define HEADER_SIZE 72
#define MAX_TEXT_PADDING 64

/* Offsets are from the section's start. */
struct go_table {
	uint64_t function_count;
	uint64_t names_offset, names_end, functions_offset;
	uint64_t text_vaddr; /* what the entries count from */
	size_t field_size;
	bool relative;
};

static bool parse_header(const struct op_elf *elf, const struct op_elf_section *section,
			 struct go_table *ret)
{
	OP_AUTO_BUF bytes = { 0 };

	op_elf_read(elf, section->file_offset, HEADER_SIZE, HEADER_SIZE, &bytes);
	struct op_cursor cursor = op_cursor_over(bytes.items, bytes.count);
	uint32_t magic = op_elf_u32(elf, &cursor);

	op_cursor_u32(&cursor);
	ret->relative = magic == MAGIC_1_18 || magic == MAGIC_1_20;
	ret->field_size = ret->relative ? 4 : elf->address_size;
	ret->function_count = op_elf_word(elf, &cursor);
	op_elf_word(elf, &cursor);
	ret->text_vaddr = ret->relative ? op_elf_word(elf, &cursor) : 0;
	ret->names_offset = op_elf_word(elf, &cursor);
	ret->names_end = op_elf_word(elf, &cursor);
	op_cursor_array(&cursor, 2, elf->address_size);
	ret->functions_offset = op_elf_word(elf, &cursor);
	return !cursor.failed && (ret->relative || magic == MAGIC_1_16) &&
	       ret->function_count <= MAX_FUNCTIONS &&
	       section->size <= elf->file_size - section->file_offset &&
	       ret->names_offset <= ret->names_end && ret->names_end <= section->size &&
	       ret->names_end - ret->names_offset <= MAX_NAME_BYTES &&
	       ret->functions_offset <= section->size;
}

const struct op_elf_section *op_elf_go_table(const struct op_elf *elf)
{
	const struct op_elf_section *section = op_elf_section_named(elf, ".gopclntab");
	struct go_table table;

	if (!section)
		section = op_elf_section_named(elf, ".data.rel.ro.gopclntab");
	return section && parse_header(elf, section, &table) ? section : NULL;
}

/* Where the header leaves the base to the loader, it is certain only if all of .text is Go's. */
static bool find_base(struct op_elf_window *index, uint64_t file_offset, struct go_table *table)
{
	const struct op_elf_section *text = op_elf_section_named(index->elf, ".text");

	if (!table->relative || table->text_vaddr)
		return true;
	struct op_cursor last = op_elf_window_at(index, file_offset + table->function_count * 8, 4);

	if (!text || text->size - op_elf_u32(index->elf, &last) > MAX_TEXT_PADDING)
		return false;
	table->text_vaddr = text->elf_vaddr;
	return true;
}

void op_elf_extract_go(const struct op_elf *elf, struct op_symtab_writer *writer)
{
	const struct op_elf_section *section = op_elf_go_table(elf);
	OP_AUTO_FREE struct op_elf_window index = { .elf = elf };
	OP_AUTO_FREE struct op_elf_window details = { .elf = elf };
	struct go_table table;

	if (!section || !parse_header(elf, section, &table))
		return;
	uint64_t functions = section->file_offset + table.functions_offset, previous = 0;
	size_t field = table.field_size;

	if (!find_base(&index, functions, &table))
		return;
	op_symtab_copy_names(writer, elf, section->file_offset + table.names_offset,
			     table.names_end - table.names_offset);
	for (uint64_t i = 0; i < table.function_count && !writer->failure; i++) {
		struct op_cursor row =
			op_elf_window_at(&index, functions + i * 2 * field, 3 * field);
		uint64_t start = op_elf_uint(elf, &row, field);
		uint64_t detail_offset = op_elf_uint(elf, &row, field);
		uint64_t end = op_elf_uint(elf, &row, field);

		/* Reading only forwards bounds the work. */
		if (row.failed || end < start || detail_offset < previous ||
		    detail_offset > section->size)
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
