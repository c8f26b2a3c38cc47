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

typedef uint64_t op_sort_key(const void *item);

/* The same for any items, by several keys, of which the first matters most. */
void op_sort_by(void *items, size_t count, size_t item_size, op_sort_key *const *keys,
		size_t key_count);

#define op_vec_sort_by(vec, ...)                                                                 \
	do {                                                                                     \
		op_sort_key *const keys_[] = { __VA_ARGS__ };                                    \
		op_sort_by((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), keys_, \
			   sizeof(keys_) / sizeof(keys_[0]));                                    \
	} while (0)

/* Rising, for op_vec_sort() and bsearch(). */
int op_compare_u32(const void *a, const void *b);
int op_compare_u64(const void *a, const void *b);

#endif
