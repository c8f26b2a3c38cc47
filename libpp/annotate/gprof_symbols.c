#include "libpp/annotate/gprof_symbols.h"

#include "libop/base/text.h"

struct named {
	const char *name; /* interned */

	const struct pp_symbol *symbol; /* NULL if several functions have the name */
};

/* Of a static name's suffixes, gprof allows only .N, .clone.N and .constprop.N. */
static bool gprof_reads(const struct pp_symbol *symbol)
{
	if (!symbol->is_local)
		return true;
	if (strchr(symbol->raw_name, '$'))
		return false;
	for (const char *at = strchr(symbol->raw_name, '.'); at && *at;) {
		if (op_starts_with(at, ".clone.") || op_starts_with(at, ".constprop."))
			at = strchr(at + 1, '.');
		size_t digits = strspn(at + 1, "0123456789");

		at += 1 + digits;
		if (*at && (!digits || *at != '.'))
			return false;
	}
	return true;
}

/* Whether gprof reads the symbol at `index` or any of the aliases that follow it. */
static bool gprof_reads_any(const struct pp_symbol_vec *symbols, size_t index)
{
	do {
		if (gprof_reads(&symbols->items[index]))
			return true;
	} while (++index < symbols->count && symbols->items[index].is_alias);
	return false;
}

void pp_gprof_symbols_init(struct pp_gprof_symbols *known, const struct pp_symbol_vec *symbols)
{
	OP_AUTO_TABLE(struct named) read = { 0 };
	OP_AUTO_INTERNER names = { 0 };

	op_for_each (symbol, symbols) {
		if (!symbol->raw_name || symbol->is_stub || !gprof_reads(symbol))
			continue;
		struct named *row = op_table_row(&read, symbol,
						 { op_intern(&names, symbol->raw_name), symbol });

		if (row->symbol != symbol)
			row->symbol = NULL;
	}
	for (size_t i = 0; i < symbols->count; i++) {
		const struct pp_symbol *symbol = &symbols->items[i];

		if (!symbol->raw_name || symbol->is_alias || gprof_reads_any(symbols, i))
			continue;
		const char *stem =
			op_intern_bytes(&names, symbol->raw_name, strcspn(symbol->raw_name, "."));
		uint32_t row = op_table_find(&read, symbol, { stem });

		op_table_row(&known->skipped, whole,
			     { symbol->offset, row == OP_NONE ? NULL : read.items[row].symbol });
	}
}

void pp_gprof_symbols_deinit(struct pp_gprof_symbols *known)
{
	op_table_deinit(&known->skipped);
}

bool pp_gprof_function(const struct pp_gprof_symbols *known, uint64_t offset, uint64_t *ret_offset)
{
	uint32_t row = op_table_find(&known->skipped, whole, { offset });
	const struct pp_symbol *whole = row == OP_NONE ? NULL : known->skipped.items[row].whole;

	*ret_offset = whole ? whole->offset : offset;
	return row == OP_NONE || whole;
}
