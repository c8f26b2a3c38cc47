#include "libop/elf/entries.h"

#include "libop/base/sort.h"
#include "libop/elf/sparse.h"

#define MAX_ENTRIES (UINT64_C(8) << 20)
#define MAX_NAME_BYTES (UINT64_C(448) << 20)
#define BATCH_ENTRIES 2048
#define MAX_VISITED_NAME 4096
/* Reading so much costs about what another system call does. */
#define MAX_NAME_GAP 8192
/* Names may lie in any order, so each batch of symbols may cost a pass over them. */
#define LEAST_BATCH_NAMES 16384
#define MAX_NAME_PASSES 32

struct keyed_vec OP_VEC_BODY(struct op_keyed);

static size_t entry_size(const struct op_elf *elf, Elf_Type type)
{
	return (elf->address_size == 8 ? elf64_fsize : elf32_fsize)(type, 1, EV_CURRENT);
}

struct op_elf_entries op_elf_entries(const struct op_elf *elf, Elf_Type type, uint64_t file_offset,
				     uint64_t size)
{
	uint64_t count = size / entry_size(elf, type);

	return (struct op_elf_entries){
		.elf = elf,
		.type = type,
		.file_offset = file_offset,
		.count = count <= MAX_ENTRIES && op_elf_holds(elf, file_offset, size) ? count : 0,
	};
}

static bool read_batch(struct op_elf_entries *entries)
{
	const struct op_elf *elf = entries->elf;
	size_t size = entry_size(elf, entries->type);

	entries->next += op_leading_hole(elf->fd, entries->file_offset + entries->next * size,
					 (entries->count - entries->next) * size) /
			 size;
	entries->batch_start = entries->next;
	op_elf_read(elf, entries->file_offset + entries->next * size,
		    OP_MIN(entries->count - entries->next, BATCH_ENTRIES) * size, SIZE_MAX,
		    &entries->batch);
	entries->batch_count = entries->batch.count / size;
	return entries->batch_count &&
	       op_elf_convert(elf, entries->type, entries->batch.items, entries->batch.count);
}

/* Returns its index in the batch, or -1. */
static ptrdiff_t take(struct op_elf_entries *entries)
{
	if (entries->next >= entries->count ||
	    (entries->next - entries->batch_start >= entries->batch_count && !read_batch(entries)))
		return -1;
	return (ptrdiff_t)(entries->next++ - entries->batch_start);
}

struct op_elf_entries op_elf_relocations(const struct op_elf *elf,
					 const struct op_elf_section *section)
{
	return op_elf_entries(elf, section->type == SHT_RELA ? ELF_T_RELA : ELF_T_REL,
			      section->file_offset, section->size);
}

bool op_elf_next_relocation(struct op_elf_entries *entries, GElf_Rela *ret)
{
	ptrdiff_t i = take(entries), words = entries->type == ELF_T_RELA ? 3 : 2;

	if (i < 0)
		return false;
	if (entries->elf->address_size == 8) {
		const uint64_t *wide = (const uint64_t *)entries->batch.items + i * words;

		*ret = (GElf_Rela){ wide[0], wide[1], words == 3 ? (int64_t)wide[2] : 0 };
		return true;
	}

	const uint32_t *narrow = (const uint32_t *)entries->batch.items + i * words;

	*ret = (GElf_Rela){ narrow[0], GELF_R_INFO(ELF32_R_SYM(narrow[1]), ELF32_R_TYPE(narrow[1])),
			    words == 3 ? narrow[2] : 0 };
	return true;
}

struct op_elf_entries op_elf_dynamic(const struct op_elf *elf)
{
	const struct op_elf_header *header = op_elf_header_of_type(elf, PT_DYNAMIC);

	return header ? op_elf_entries(elf, ELF_T_DYN, header->file_offset, header->file_size) :
			(struct op_elf_entries){ 0 };
}

bool op_elf_next_dynamic(struct op_elf_entries *entries, GElf_Dyn *ret)
{
	ptrdiff_t i = take(entries);
	const Elf32_Dyn *narrow = (const Elf32_Dyn *)entries->batch.items;

	if (i < 0)
		return false;
	*ret = entries->elf->address_size == 8 ?
		       ((const Elf64_Dyn *)entries->batch.items)[i] :
		       (GElf_Dyn){ narrow[i].d_tag, { narrow[i].d_un.d_val } };
	return ret->d_tag != DT_NULL;
}

static void find_in_section(const struct op_elf *elf, uint32_t type, struct op_elf_symbols *ret)
{
	const struct op_elf_section *table = op_elf_section_of_type(elf, type);

	if (!table || table->link >= elf->sections.count)
		return;

	const struct op_elf_section *names = &elf->sections.items[table->link];

	if (names->type != SHT_STRTAB || ((table->flags | names->flags) & SHF_COMPRESSED))
		return;
	ret->entries = op_elf_entries(elf, ELF_T_SYM, table->file_offset, table->size);
	ret->names_offset = names->file_offset;
	ret->names_size = names->size;
}

static uint64_t dynamic_value(struct op_elf_entries *dynamic, int64_t tag)
{
	GElf_Dyn entry;

	for (dynamic->next = 0; op_elf_next_dynamic(dynamic, &entry);)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

/* For a file without sections. Nothing states the table's length, but it ends at the next one. */
static void find_in_segment(const struct op_elf *elf, struct op_elf_symbols *ret)
{
	static const int64_t neighbours[] = { DT_STRTAB, DT_HASH,    DT_GNU_HASH, DT_VERSYM,
					      DT_VERDEF, DT_VERNEED, DT_RELA,	  DT_REL };
	OP_AUTO_FREE struct op_elf_entries dynamic = op_elf_dynamic(elf);
	uint64_t start = dynamic_value(&dynamic, DT_SYMTAB), file_offset, size, unused;

	if (!start || !op_elf_locate(elf, start, &file_offset, &size) ||
	    !op_elf_locate(elf, dynamic_value(&dynamic, DT_STRTAB), &ret->names_offset, &unused))
		return;
	for (size_t i = 0; i < OP_ARRAY_SIZE(neighbours); i++) {
		uint64_t next = dynamic_value(&dynamic, neighbours[i]);

		if (next > start)
			size = OP_MIN(size, next - start);
	}
	ret->entries = op_elf_entries(elf, ELF_T_SYM, file_offset, size);
	ret->names_size = dynamic_value(&dynamic, DT_STRSZ);
}

struct op_elf_symbols op_elf_symbols(const struct op_elf *elf, uint32_t type)
{
	struct op_elf_symbols symbols = { .entries.elf = elf, .is_dynamic = type == SHT_DYNSYM };

	if (!elf)
		return symbols;
	if (elf->sections.count)
		find_in_section(elf, type, &symbols);
	else if (symbols.is_dynamic)
		find_in_segment(elf, &symbols);
	if (symbols.names_size > MAX_NAME_BYTES ||
	    !op_elf_holds(elf, symbols.names_offset, symbols.names_size))
		symbols.entries.count = 0;
	/* No linker leaves a page of zeros among the names. */
	if (symbols.entries.count)
		symbols.names_size =
			op_leading_data(elf->fd, symbols.names_offset, symbols.names_size);
	return symbols;
}

struct op_elf_symbols op_elf_all_symbols(const struct op_elf *elf)
{
	struct op_elf_symbols symbols = op_elf_symbols(elf, SHT_SYMTAB);

	symbols.then_dynamic = true;
	return symbols;
}

void op_elf_symbols_deinit(struct op_elf_symbols *symbols)
{
	op_vec_deinit(&symbols->entries.batch);
	op_vec_deinit(&symbols->names);
}

bool op_elf_next_symbol(struct op_elf_symbols *symbols, GElf_Sym *ret)
{
	ptrdiff_t i = take(&symbols->entries);

	if (i < 0 && symbols->then_dynamic) {
		op_elf_symbols_deinit(symbols);
		*symbols = op_elf_symbols(symbols->entries.elf, SHT_DYNSYM);
		i = take(&symbols->entries);
	}
	if (i < 0)
		return false;
	if (symbols->entries.elf->address_size == 8) {
		*ret = ((const Elf64_Sym *)symbols->entries.batch.items)[i];
		return true;
	}

	const Elf32_Sym *narrow = (const Elf32_Sym *)symbols->entries.batch.items + i;

	*ret = (GElf_Sym){ narrow->st_name,  narrow->st_info,  narrow->st_other,
			   narrow->st_shndx, narrow->st_value, narrow->st_size };
	return true;
}

bool op_elf_symbol_at(struct op_elf_symbols *symbols, uint64_t index, GElf_Sym *ret)
{
	symbols->entries.next = index;
	return op_elf_next_symbol(symbols, ret) && symbols->entries.next == index + 1;
}

const char *op_elf_symbol_name(struct op_elf_symbols *symbols, const GElf_Sym *symbol)
{
	struct op_buf *names = &symbols->names;

	if (!names->count && !op_elf_read(symbols->entries.elf, symbols->names_offset,
					  symbols->names_size, SIZE_MAX, names))
		symbols->names_size = 0;
	return symbol->st_name < names->count ? op_buf_text(names) + symbol->st_name : "";
}

/*
 * Empties the batch, whose keys are the offsets of names and whose values are addresses. Each read
 * takes the names that lie close together, and no more.
 */
static void visit_batch(const struct op_elf_symbols *symbols, struct keyed_vec *batch,
			op_elf_name_visitor *visit, void *context)
{
	if (!batch->count)
		return;

	const struct op_keyed *next = batch->items, *end = next + batch->count;
	OP_AUTO_BUF names = { 0 };

	op_sort_keyed(batch->items, batch->count);
	batch->count = 0;
	while (next < end && next->key < symbols->names_size) {
		const struct op_keyed *last = next;
		uint64_t start = next->key;

		while (last + 1 < end && last[1].key < symbols->names_size &&
		       last[1].key - last->key < MAX_NAME_GAP &&
		       last[1].key - start < OP_ELF_WINDOW_SIZE)
			last++;
		if (!op_elf_read(symbols->entries.elf, symbols->names_offset + start,
				 OP_MIN(symbols->names_size, last->key + MAX_VISITED_NAME) - start,
				 SIZE_MAX, &names))
			return;
		for (; next <= last; next++) {
			const char *text = (const char *)names.items + (next->key - start);
			size_t left = names.count - (size_t)(next->key - start);

			visit(context, text, strnlen(text, OP_MIN(left, MAX_VISITED_NAME)),
			      next->value);
		}
	}
}

void op_elf_visit_names(struct op_elf_symbols *symbols, bool (*is_wanted)(const GElf_Sym *symbol),
			op_elf_name_visitor *visit, void *context)
{
	uint64_t batch_count = OP_MAX(symbols->entries.count / MAX_NAME_PASSES, LEAST_BATCH_NAMES);
	OP_AUTO_FREE struct keyed_vec batch = { 0 };

	for (GElf_Sym symbol; op_elf_next_symbol(symbols, &symbol);) {
		if (is_wanted(&symbol))
			op_vec_push(&batch, { symbol.st_name, symbol.st_value });
		if (batch.count == batch_count)
			visit_batch(symbols, &batch, visit, context);
	}
	visit_batch(symbols, &batch, visit, context);
}
