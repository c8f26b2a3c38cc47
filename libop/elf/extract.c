#include "libop/elf/extract.h"

#include "libop/elf/golang.h"
#include "libop/elf/inspect.h"
#include "libop/elf/plt.h"

#define MAX_SYMBOLS (UINT64_C(8) << 20)
#define MAX_NAME_BYTES (UINT64_C(448) << 20)
#define MAX_PACKED_BYTES (UINT64_C(64) << 20)
#define MAX_DYNAMIC_BYTES 65536
#define MAX_IMPORT_NAME 4096
/* Below this, copying all of .dynstr costs less than picking names from it. */
#define LARGE_NAME_BYTES (256 << 10)

struct symbol_table {
	const struct op_elf *elf;
	uint64_t file_offset, count;
	uint64_t names_offset, names_size;
	bool dynamic;
};

struct symbol {
	uint64_t value, size;
	uint32_t name;
	uint16_t section;
	uint8_t info;
};

static size_t symbol_size(const struct op_elf *elf)
{
	return elf->address_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static bool fits(const struct op_elf *elf, uint64_t file_offset, uint64_t size, uint64_t max_size)
{
	return size <= max_size && file_offset <= elf->file_size &&
	       size <= elf->file_size - file_offset;
}

static struct symbol_table checked(struct symbol_table table)
{
	size_t size = symbol_size(table.elf);

	if (table.count > MAX_SYMBOLS ||
	    !fits(table.elf, table.file_offset, table.count * size, UINT64_MAX) ||
	    !fits(table.elf, table.names_offset, table.names_size, MAX_NAME_BYTES))
		table.count = 0;
	return table;
}

static struct symbol_table table_in_section(const struct op_elf *elf, uint32_t type)
{
	const struct op_elf_section *symbols = elf ? op_elf_section_of_type(elf, type) : NULL;

	if (!symbols || symbols->link >= elf->sections.count)
		return (struct symbol_table){ 0 };
	const struct op_elf_section *names = &elf->sections.items[symbols->link];

	if (names->type != SHT_STRTAB || ((symbols->flags | names->flags) & SHF_COMPRESSED))
		return (struct symbol_table){ 0 };
	return checked((struct symbol_table){
		.elf = elf,
		.file_offset = symbols->file_offset,
		.count = symbols->size / symbol_size(elf),
		.names_offset = names->file_offset,
		.names_size = names->size,
		.dynamic = type == SHT_DYNSYM,
	});
}

static uint64_t dynamic_value(const struct op_elf *elf, const struct op_buf *dynamic, uint64_t tag)
{
	struct op_cursor cursor = op_cursor_over(dynamic->items, dynamic->count);

	for (uint64_t found; (found = op_elf_word(elf, &cursor));) {
		uint64_t value = op_elf_word(elf, &cursor);

		if (found == tag)
			return value;
	}
	return 0;
}

/* For a file without sections. Nothing states the table's length, but it ends at the next one. */
static struct symbol_table table_in_segment(const struct op_elf *elf)
{
	static const uint64_t neighbours[] = { DT_STRTAB, DT_HASH,    DT_GNU_HASH, DT_VERSYM,
					       DT_VERDEF, DT_VERNEED, DT_RELA,	   DT_REL };
	const struct op_elf_header *header = op_elf_header_of_type(elf, PT_DYNAMIC);
	struct symbol_table table = { .elf = elf, .dynamic = true };
	OP_AUTO_BUF dynamic = { 0 };
	uint64_t size, unused;

	if (!header ||
	    !op_elf_read(elf, header->file_offset, header->file_size, MAX_DYNAMIC_BYTES, &dynamic))
		return table;
	uint64_t start = dynamic_value(elf, &dynamic, DT_SYMTAB);

	if (!start || !op_elf_locate(elf, start, &table.file_offset, &size) ||
	    !op_elf_locate(elf, dynamic_value(elf, &dynamic, DT_STRTAB), &table.names_offset,
			   &unused))
		return table;
	for (size_t i = 0; i < OP_ARRAY_SIZE(neighbours); i++) {
		uint64_t next = dynamic_value(elf, &dynamic, neighbours[i]);

		if (next > start)
			size = OP_MIN(size, next - start);
	}
	table.count = size / symbol_size(elf);
	table.names_size = dynamic_value(elf, &dynamic, DT_STRSZ);
	return checked(table);
}

static const struct op_elf_section *packed_symbols(const struct op_elf *elf)
{
	const struct op_elf_section *section = op_elf_section_named(elf, ".gnu_debugdata");

	return section && fits(elf, section->file_offset, section->size, MAX_PACKED_BYTES) ?
		       section :
		       NULL;
}

uint64_t op_elf_richness(const struct op_elf *elf)
{
	uint64_t count = table_in_section(elf, SHT_SYMTAB).count;
	struct op_go_table go;

	if (count > 1)
		return OP_RICHNESS_FULL + count;
	return elf && (packed_symbols(elf) || op_elf_read_go_table(elf, &go)) ?
		       OP_RICHNESS_SUPPLEMENTED :
		       OP_RICHNESS_EXPORTED;
}

static struct symbol parse_symbol(const struct op_elf *elf, struct op_cursor *cursor)
{
	struct symbol symbol = { .name = op_elf_u32(elf, cursor) };

	if (elf->address_size == 4) {
		symbol.value = op_elf_u32(elf, cursor);
		symbol.size = op_elf_u32(elf, cursor);
	}
	symbol.info = op_cursor_u8(cursor);
	op_cursor_u8(cursor);
	symbol.section = (uint16_t)op_elf_uint(elf, cursor, 2);
	if (elf->address_size == 8) {
		symbol.value = op_elf_uint(elf, cursor, 8);
		symbol.size = op_elf_uint(elf, cursor, 8);
	}
	return symbol;
}

size_t op_elf_leading_text(const struct op_elf *elf)
{
	op_for_each (section, &elf->sections)
		if ((section->flags & SHF_EXECINSTR) && section->size)
			return strcmp(section->name, ".text") ?
				       0 :
				       (size_t)(section - elf->sections.items);
	return 0;
}

/* False if the symbol says nothing about code. */
static bool describe_symbol(const struct symbol_table *table, const struct symbol *symbol,
			    struct op_symtab_entry *ret)
{
	const struct op_elf *elf = table->elf;
	unsigned type = ELF64_ST_TYPE(symbol->info);
	bool function = type == STT_FUNC || type == STT_GNU_IFUNC;
	uint64_t room = 1;

	if (symbol->section == SHN_UNDEF || !symbol->name ||
	    !(function || type == STT_NOTYPE || type == STT_OBJECT))
		return false;
	*ret = (struct op_symtab_entry){
		/* The low bit marks Thumb code. */
		.address = symbol->value & ~(uint64_t)(function && elf->machine == EM_ARM),
		.binding = ELF64_ST_BIND(symbol->info),
	};
	if (symbol->section < elf->sections.count) {
		const struct op_elf_section *section = &elf->sections.items[symbol->section];
		uint64_t into = ret->address - section->elf_vaddr;

		if (!(section->flags & SHF_EXECINSTR) || into >= section->size)
			return false;
		/* What follows an exported label may be any stripped function. */
		room = table->dynamic ? 1 : section->size - into;
	} else if (!function) {
		return false;
	}
	if (symbol->size)
		ret->kind = OP_SYMTAB_FUNCTION;
	else
		ret->kind = type == STT_OBJECT ? OP_SYMTAB_BOUNDARY : OP_SYMTAB_LABEL;
	ret->size = (uint32_t)OP_MIN(symbol->size ? symbol->size : room, UINT32_MAX);
	return true;
}

static struct op_symtab_entry stub_entry(const struct op_stub *stub, const struct symbol *symbol)
{
	return (struct op_symtab_entry){
		.address = stub->elf_vaddr,
		.size = stub->size,
		.kind = OP_SYMTAB_STUB,
		.binding = ELF64_ST_BIND(symbol->info),
	};
}

static void put_stubs(const struct op_stub_vec *stubs, uint64_t target, const struct symbol *symbol,
		      struct op_symtab_writer *writer)
{
	for (size_t i = op_stubs_find(stubs, target);
	     i < stubs->count && stubs->items[i].target == target && !writer->failure; i++)
		op_symtab_put(writer, stub_entry(&stubs->items[i], symbol), symbol->name);
}

static void put_table(const struct symbol_table *table, const struct op_plt *plt,
		      struct op_symtab_writer *writer)
{
	if (!table->count)
		return;
	const struct op_elf *elf = table->elf;
	OP_AUTO_FREE struct op_elf_window window = { .elf = elf };
	size_t size = symbol_size(elf), text = op_elf_leading_text(elf);

	op_symtab_copy_names(writer, elf, table->names_offset, table->names_size);
	for (uint64_t i = 1; i < table->count && !writer->failure; i++) {
		struct op_cursor cursor =
			op_elf_window_at(&window, table->file_offset + i * size, size);
		struct op_symtab_entry entry;

		if (cursor.failed)
			return;
		struct symbol symbol = parse_symbol(elf, &cursor);

		if (ELF64_ST_TYPE(symbol.info) == STT_FILE)
			op_symtab_put(writer, (struct op_symtab_entry){ .kind = OP_SYMTAB_FILE },
				      symbol.name);
		if (table->dynamic)
			put_stubs(&plt->by_symbol, i, &symbol, writer);
		if (ELF64_ST_TYPE(symbol.info) == STT_GNU_IFUNC)
			put_stubs(&plt->by_resolver, symbol.value, &symbol, writer);
		if ((elf->type != ET_REL || symbol.section == text) &&
		    describe_symbol(table, &symbol, &entry))
			op_symtab_put(writer, entry, symbol.name);
	}
}

/* The stubs alone, where .symtab has every other name already. */
static void put_imports(const struct symbol_table *table, const struct op_plt *plt,
			struct op_symtab_writer *writer)
{
	const struct op_elf *elf = table->elf;
	OP_AUTO_FREE struct op_elf_window window = { .elf = elf };
	size_t size = symbol_size(elf);
	OP_AUTO_BUF name = { 0 };

	op_for_each (stub, &plt->by_symbol) {
		if (stub->target >= table->count)
			return;
		struct op_cursor cursor =
			op_elf_window_at(&window, table->file_offset + stub->target * size, size);
		struct symbol symbol = parse_symbol(elf, &cursor);

		if (cursor.failed)
			return;
		op_elf_read(elf, table->names_offset + symbol.name,
			    OP_MIN(table->names_size - symbol.name, MAX_IMPORT_NAME),
			    MAX_IMPORT_NAME, &name);
		cursor = op_cursor_over(name.items,
					symbol.name < table->names_size ? name.count : 0);
		op_symtab_put_named(writer, stub_entry(stub, &symbol), op_cursor_string(&cursor));
	}
}

static void put_segments(const struct op_elf *binary, struct op_symtab_writer *writer)
{
	struct op_segment segments[OP_MAX_SEGMENTS];

	op_symtab_put_segments(writer, segments, op_elf_segments(binary, segments));
}

void op_elf_extract(const struct op_elf *binary, const struct op_elf *debug,
		    struct op_symtab_writer *writer)
{
	struct symbol_table own = table_in_section(binary, SHT_SYMTAB);
	struct symbol_table separate = table_in_section(debug, SHT_SYMTAB);
	const struct symbol_table *full = separate.count > own.count ? &separate : &own;
	bool linked = binary && binary->type != ET_REL;
	OP_CLEANUP(op_plt_deinit) struct op_plt plt = { 0 };

	if (linked)
		op_plt_init(&plt, binary);
	put_table(full, &plt, writer);
	if (!linked)
		return;
	struct symbol_table exported = binary->sections.count ?
					       table_in_section(binary, SHT_DYNSYM) :
					       table_in_segment(binary);

	if (full->count >= exported.count && exported.names_size > LARGE_NAME_BYTES)
		put_imports(&exported, &plt, writer);
	else
		put_table(&exported, &plt, writer);
	op_for_each (section, &binary->sections)
		if (op_section_is_plt(section))
			op_symtab_put_named(writer,
					    (struct op_symtab_entry){
						    .address = section->elf_vaddr,
						    .size = (uint32_t)section->size,
						    .kind = OP_SYMTAB_PLT,
					    },
					    section->name);
	if (full->count <= 1) {
		const struct op_elf_section *packed = packed_symbols(binary);

		if (packed)
			op_symtab_copy_packed(writer, binary, packed);
		op_elf_extract_go(binary, writer);
	}
	op_elf_extract_frames(binary, writer);
	put_segments(binary, writer);
}
