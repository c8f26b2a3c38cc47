#include "libpp/symbol/namesakes.h"

#include "libop/base/file.h"
#include "libpp/symbol/private.h"

/* A function in the symbol table that has the name of a sampled one. */
struct definition {
	const char *name; /* interned */
	uint64_t vma;

	const char *file; /* "" if the table does not say; NULL unless the function is static */
};

struct definition_vec OP_VEC_BODY(struct definition);

static int compare_definitions(const void *left, const void *right)
{
	const struct definition *a = left, *b = right;

	return OP_COMPARE((uintptr_t)a->name, (uintptr_t)b->name) ?:
		       OP_COMPARE(!a->file, !b->file)		  ?:
		       strcmp(a->file ?: "", b->file ?: "") ?:
		       OP_COMPARE(a->vma, b->vma);
}

/* Sorted by name, file and address. A function that several tables list comes once. */
static void list_definitions(const struct pp_binary *binary, const struct op_interner *names,
			     struct definition_vec *ret)
{
	OP_AUTO_TABLE(struct definition) found = { 0 };
	struct op_symtab_entry entry;

	for (size_t i = 0; i < binary->tables->count; i++) {
		struct op_symtab_reader reader = { .blocks = binary->tables->items[i].blocks };
		const char *file = "", *name;

		while (op_symtab_next(&reader, &entry))
			if (entry.kind == OP_SYMTAB_FILE)
				file = op_basename(entry.name);
			else if ((entry.kind == OP_SYMTAB_FUNCTION ||
				  entry.kind == OP_SYMTAB_LABEL) &&
				 (name = op_interner_find(names, entry.name)))
				op_table_row(&found, file,
					     { name, entry.address + binary->table_bias,
					       entry.binding == STB_LOCAL ? file : NULL });
	}
	op_for_each (definition, &found)
		op_vec_push(ret, *definition);
	op_vec_sort(ret, compare_definitions);
}

static bool share_file(const struct definition *a, const struct definition *b)
{
	return a->name == b->name && a->file && b->file && !strcmp(a->file, b->file);
}

/* No table lists inlined functions, so only those that were sampled are known. */
static void find_inlined_namesakes(struct pp_names *names)
{
	struct first {
		const char *name;

		struct pp_function *function;
	};
	OP_AUTO_TABLE(struct first) firsts = { 0 };

	op_for_each (function, &names->functions) {
		if (function->kind != PP_FUNCTION_INLINED || !function->origin)
			continue;
		struct pp_function *first =
			op_table_row(&firsts, function, { function->raw_name, function })->function;

		if (first != function)
			first->has_namesakes = function->has_namesakes = true;
	}
}

void pp_find_namesakes(const struct pp_binary *binary, struct pp_names *names)
{
	struct sampled {
		const char *name;
		uint64_t vma;

		struct pp_function *function;
	};
	OP_AUTO_TABLE(struct sampled) sampled = { 0 };
	OP_AUTO_FREE struct definition_vec all = { 0 };
	unsigned number = 0; /* within its file */

	find_inlined_namesakes(names);
	if (!binary->tables)
		return;
	op_for_each (function, &names->functions)
		if (function->kind == PP_FUNCTION_SYMBOL)
			op_table_row(&sampled, function,
				     { function->raw_name, function->vma, function });
	list_definitions(binary, &names->strings, &all);
	for (size_t i = 0; i < all.count; i++) {
		const struct definition *it = &all.items[i];
		bool is_first = i == 0, is_last = i + 1 == all.count;
		uint32_t row = op_table_find(&sampled, function, { it->name, it->vma });

		number = !is_first && share_file(it, it - 1) ? number + 1 : 1;
		if (row == OP_NONE || !it->file)
			continue;
		struct pp_function *function = sampled.items[row].function;
		bool is_numbered = number > 1 || (!is_last && share_file(it, it + 1)) || !*it->file;
		OP_AUTO_FREE char *origin =
			is_numbered ?
				op_asprintf("%s%s#%u", it->file, *it->file ? " " : "", number) :
				op_strdup(it->file);

		function->origin = op_intern(&names->strings, origin);
		function->has_namesakes = (!is_first && it[-1].name == it->name) ||
					  (!is_last && it[1].name == it->name);
	}
}
