/* All the functions of a binary, named just as its samples would be. */
#include "libpp/symbol/private.h"

static int compare_entries(const void *left, const void *right)
{
	const struct op_symtab_entry *a = left, *b = right;

	return a->address != b->address ? OP_COMPARE(a->address, b->address) :
					  strcmp(a->name, b->name);
}

struct entry_vec OP_VEC_BODY(struct op_symtab_entry);

static void collect_entries(const struct pp_binary *binary, struct entry_vec *ret)
{
	struct op_symtab_entry entry;

	for (size_t i = 0; i < binary->tables->count; i++)
		for (struct op_symtab_reader reader = { .blocks = binary->tables->items[i].blocks };
		     op_symtab_next(&reader, &entry);) {
			entry.address += binary->table_bias;
			if (entry.kind != OP_SYMTAB_BOUNDARY && entry.kind != OP_SYMTAB_FILE)
				op_vec_push(ret, entry);
		}
	op_vec_sort(ret, compare_entries);
}

static bool is_alias(const struct op_symtab_entry *entry, const struct op_symtab_entry *chosen)
{
	return (entry->kind == OP_SYMTAB_FUNCTION || entry->kind == OP_SYMTAB_LABEL) &&
	       chosen->kind != OP_SYMTAB_STUB && entry->name[0] && entry->name[0] != '$' &&
	       strcmp(entry->name, chosen->name) != 0;
}

static void add_function(struct pp_binary *binary, const struct op_symtab_entry *chosen,
			 const struct op_symtab_entry *entries, size_t count)
{
	struct pp_symbol symbol = {
		.raw_name = chosen->kind == OP_SYMTAB_FRAME ? NULL : chosen->name,
		.vma = chosen->address,
		.size = chosen->size,
		.is_stub = chosen->kind == OP_SYMTAB_STUB,
		.is_local = chosen->binding == STB_LOCAL,
	};

	if (!pp_binary_offset(binary, symbol.vma, &symbol.offset))
		return;
	op_vec_push(&binary->symbols, symbol);
	for (size_t i = 0; i < count; i++) {
		if (!is_alias(&entries[i], chosen) ||
		    (symbol.is_alias && !strcmp(symbol.raw_name, entries[i].name)))
			continue;
		symbol.raw_name = entries[i].name;
		symbol.is_alias = true;
		symbol.is_local = entries[i].binding == STB_LOCAL;
		op_vec_push(&binary->symbols, symbol);
	}
}

const struct pp_symbol_vec *pp_binary_symbols(struct pp_binary *binary)
{
	OP_AUTO_FREE struct entry_vec entries = { 0 };
	OP_AUTO_FREE struct op_u64_vec starts = { 0 };

	if (binary->symbols.count)
		return &binary->symbols;
	pp_binary_load_whole_tables(binary);
	if (binary->tables)
		collect_entries(binary, &entries);
	op_for_each (entry, &entries)
		if (!starts.count || starts.items[starts.count - 1] != entry->address)
			op_vec_push(&starts, entry->address);
	OP_AUTO_FREE struct pp_match *matches = op_calloc(starts.count, sizeof(*matches));

	pp_binary_lookup(binary, &starts, matches);
	for (size_t i = 0, first = 0, end = 0; i < starts.count; i++, first = end) {
		while (end < entries.count && entries.items[end].address == starts.items[i])
			end++;
		if (matches[i].entry.kind && matches[i].entry.address == starts.items[i])
			add_function(binary, &matches[i].entry, entries.items + first, end - first);
	}
	return &binary->symbols;
}
