/* Sorting by a number, in time linear in the count: for inputs on which qsort() would show. */
#ifndef OP_BASE_SORT_H
#define OP_BASE_SORT_H

#include <stddef.h>
#include <stdint.h>

struct op_keyed {
	uint64_t key, value;
};

/* Rising; items with equal keys keep their order. */
void op_sort_keyed(struct op_keyed *items, size_t count);

/* Rising, for op_vec_sort() and bsearch(). */
int op_compare_u32(const void *a, const void *b);

#endif
