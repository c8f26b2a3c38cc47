/*
 * Which entry of a symbol table holds each of some addresses. The addresses are sorted and the
 * table is not: one pass picks out the functions that hold them, and only those are sorted and
 * compared. Labels and frames take a second pass, where some address is left over.
 */
#ifndef PP_SYMBOL_LOOKUP_H
#define PP_SYMBOL_LOOKUP_H

#include "libop/elf/symtab.h"

struct pp_match {
	struct op_symtab_entry entry; /* of kind 0 where nothing matched */
	uint32_t order; /* in its table */
};

struct pp_match_vec OP_VEC_BODY(struct pp_match);

/* `ret` has a zeroed match for each address. Names point into the tables. */
void pp_lookup(const struct op_symtab *tables, size_t table_count,
	       const struct op_u64_vec *addresses, struct pp_match *ret);

/* The entries of some tables in order of address, for one who asks often. A zeroed one is empty. */
struct pp_symbol_index {
	struct pp_match_vec entries;
	struct op_u64_vec reaches; /* by entry: the last address that it or an earlier one holds */
};

void pp_symbol_index_init(struct pp_symbol_index *index, const struct op_symtab *tables,
			  size_t table_count);
void pp_symbol_index_deinit(struct pp_symbol_index *index);
/* As pp_lookup(), but it passes over only the entries around the addresses. */
void pp_lookup_indexed(const struct pp_symbol_index *index, const struct op_u64_vec *addresses,
		       struct pp_match *ret);

/*
 * Gives each address that has no match yet the candidate that holds it and starts last. Of those
 * that start together, the later in the vector wins. They are in order of address.
 */
void pp_lookup_among(const struct pp_match_vec *candidates, const struct op_u64_vec *addresses,
		     struct pp_match *ret);

/* Sorts, and drops repeats. */
void pp_addresses_sort(struct op_u64_vec *addresses);

/* The index of the first address that is not below this one. */
static inline size_t pp_addresses_find(const struct op_u64_vec *addresses, uint64_t address)
{
	size_t low = 0;

	for (size_t count = addresses->count; count;) {
		size_t half = count / 2;

		low += addresses->items[low + half] < address ? count - half : 0;
		count = half;
	}
	return low;
}

#endif
