#include "libop/elf/extract.h"

#include "libop/elf/entries.h"
#include "libop/elf/golang.h"
#include "libop/elf/inspect.h"
#include "libop/elf/plt.h"
#include "libop/elf/sparse.h"

#define MAX_PACKED_BYTES (UINT64_C(64) << 20)
#define MAX_IMPORT_NAME 4096
/* Below this, copying all of .dynstr costs less than picking names from it. */
#define LARGE_NAME_BYTES (256 << 10)

static const struct op_elf_section *packed_symbols(const struct op_elf *elf)
{
	const struct op_elf_section *section = op_elf_section_named(elf, ".gnu_debugdata");

	if (!section || section->size > MAX_PACKED_BYTES ||
	    !op_elf_holds(elf, section->file_offset, section->size) ||
	    op_leading_data(elf->fd, section->file_offset, section->size) < section->size)
		return NULL;
	return section;
}

uint64_t op_elf_richness(const struct op_elf *elf)
{
	uint64_t count = op_elf_symbols(elf, SHT_SYMTAB).entries.count;
	struct op_go_table go;

	if (count > 1)
		return OP_RICHNESS_FULL + count;
	return elf && (packed_symbols(elf) || op_elf_read_go_table(elf, &go)) ?
		       OP_RICHNESS_SUPPLEMENTED :
		       OP_RICHNESS_EXPORTED;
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
static bool describe_symbol(const struct op_elf_symbols *table, const GElf_Sym *symbol,
			    struct op_symtab_entry *ret)
{
	const struct op_elf *elf = table->entries.elf;
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	bool function = type == STT_FUNC || type == STT_GNU_IFUNC;
	uint64_t room = 1;

	if (symbol->st_shndx == SHN_UNDEF || !symbol->st_name ||
	    !(function || type == STT_NOTYPE || type == STT_OBJECT))
		return false;
	*ret = (struct op_symtab_entry){
		/* The low bit marks Thumb code. */
		.address = symbol->st_value & ~(uint64_t)(function && elf->machine == EM_ARM),
		.binding = GELF_ST_BIND(symbol->st_info),
	};
	if (symbol->st_shndx < elf->sections.count) {
		const struct op_elf_section *section = &elf->sections.items[symbol->st_shndx];
		uint64_t into = ret->address - section->elf_vaddr;

		if (!(section->flags & SHF_EXECINSTR) || into >= section->size)
			return false;
		/* What follows an exported label may be any stripped function. */
		room = table->is_dynamic ? 1 : section->size - into;
	} else if (!function) {
		return false;
	}
	if (symbol->st_size)
		ret->kind = OP_SYMTAB_FUNCTION;
	else
		ret->kind = type == STT_OBJECT ? OP_SYMTAB_BOUNDARY : OP_SYMTAB_LABEL;
	ret->size = (uint32_t)OP_MIN(symbol->st_size ? symbol->st_size : room, UINT32_MAX);
	return true;
}

static struct op_symtab_entry stub_entry(const struct op_stub *stub, const GElf_Sym *symbol)
{
	return (struct op_symtab_entry){
		.address = stub->elf_vaddr,
		.size = stub->size,
		.kind = OP_SYMTAB_STUB,
		.binding = GELF_ST_BIND(symbol->st_info),
	};
}

static void put_stubs(const struct op_stub_vec *stubs, uint64_t target, const GElf_Sym *symbol,
		      struct op_symtab_writer *writer)
{
	for (size_t i = op_stubs_find(stubs, target);
	     i < stubs->count && stubs->items[i].target == target && !writer->failure; i++)
		op_symtab_put(writer, stub_entry(&stubs->items[i], symbol), symbol->st_name);
}

static void put_table(struct op_elf_symbols *table, const struct op_plt *plt,
		      struct op_symtab_writer *writer)
{
	if (!table->entries.count)
		return;
	const struct op_elf *elf = table->entries.elf;
	size_t text = op_elf_leading_text(elf);
	struct op_symtab_entry entry;
	GElf_Sym symbol;

	op_symtab_copy_names(writer, elf, table->names_offset, table->names_size);
	while (!writer->failure && op_elf_next_symbol(table, &symbol)) {
		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			op_symtab_put(writer, (struct op_symtab_entry){ .kind = OP_SYMTAB_FILE },
				      symbol.st_name);
		if (table->is_dynamic && symbol.st_name)
			put_stubs(&plt->by_symbol, table->entries.next - 1, &symbol, writer);
		if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
			put_stubs(&plt->by_resolver, symbol.st_value, &symbol, writer);
		if ((elf->type != ET_REL || symbol.st_shndx == text) &&
		    describe_symbol(table, &symbol, &entry))
			op_symtab_put(writer, entry, symbol.st_name);
	}
}

/* The stubs alone, where .symtab has every other name already. */
static void put_imports(struct op_elf_symbols *table, const struct op_plt *plt,
			struct op_symtab_writer *writer)
{
	OP_AUTO_BUF name = { 0 };
	GElf_Sym symbol;

	op_for_each (stub, &plt->by_symbol) {
		if (!op_elf_symbol_at(table, stub->target, &symbol) ||
		    symbol.st_name >= table->names_size)
			continue;
		op_elf_read(table->entries.elf, table->names_offset + symbol.st_name,
			    OP_MIN(table->names_size - symbol.st_name, MAX_IMPORT_NAME),
			    MAX_IMPORT_NAME, &name);
		op_symtab_put_named(writer, stub_entry(stub, &symbol), op_buf_text(&name));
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
	OP_AUTO_SYMBOLS own = op_elf_symbols(binary, SHT_SYMTAB);
	OP_AUTO_SYMBOLS separate = op_elf_symbols(debug, SHT_SYMTAB);
	struct op_elf_symbols *full = separate.entries.count > own.entries.count ? &separate : &own;
	bool linked = binary && binary->type != ET_REL;
	OP_CLEANUP(op_plt_deinit) struct op_plt plt = { 0 };

	if (linked)
		op_plt_init(&plt, binary);
	put_table(full, &plt, writer);
	if (!linked)
		return;
	OP_AUTO_SYMBOLS exported = op_elf_symbols(binary, SHT_DYNSYM);

	if (full->entries.count >= exported.entries.count && exported.names_size > LARGE_NAME_BYTES)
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
	if (full->entries.count <= 1) {
		const struct op_elf_section *packed = packed_symbols(binary);

		if (packed)
			op_symtab_copy_packed(writer, binary, packed);
		op_elf_extract_go(binary, writer);
	}
	op_elf_extract_frames(binary, writer);
	put_segments(binary, writer);
}
