/*
 * A growable array of any type. A zeroed one is empty. Growth moves the items, so hold indexes
 * and not pointers across a push. The macros evaluate `vec` more than once.
 *
 *	OP_AUTO_VEC(int) numbers = { 0 };	a local
 *	struct int_vec OP_VEC_BODY(int);	a type that can be passed around
 */
#ifndef OP_BASE_VEC_H
#define OP_BASE_VEC_H

#include <stdint.h>
#include <string.h>

#include "libop/base/alloc.h"
#include "libop/base/cleanup.h"

#define OP_VEC_BODY(type)                \
	{                                \
		__typeof__(type) *items; \
		size_t count;            \
		size_t capacity;         \
	}
#define OP_VEC(type) struct OP_VEC_BODY(type)
/* `items` comes first, so OP_AUTO_FREE guards a vector of any type. */
#define OP_AUTO_VEC(type) OP_AUTO_FREE OP_VEC(type)

struct op_u32_vec OP_VEC_BODY(uint32_t);
struct op_u64_vec OP_VEC_BODY(uint64_t);
/* Owns its strings. */
struct op_string_vec OP_VEC_BODY(char *);

void op_string_vec_deinit(struct op_string_vec *strings);
#define OP_AUTO_STRINGS OP_CLEANUP(op_string_vec_deinit) struct op_string_vec

void *op_vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `wanted` items in all. */
#define op_vec_reserve(vec, wanted)                                                          \
	do {                                                                                 \
		if ((wanted) > (vec)->capacity)                                              \
			(vec)->items = op_vec_grow((vec)->items, &(vec)->capacity, (wanted), \
						   sizeof(__typeof__(*(vec)->items)));       \
	} while (0)

#define op_vec_push(vec, ...)                                    \
	do {                                                     \
		__typeof__(*(vec)->items) pushed_ = __VA_ARGS__; \
		op_vec_reserve(vec, (vec)->count + 1);           \
		(vec)->items[(vec)->count++] = pushed_;          \
	} while (0)

/* Replaces `removed` items at `index` with `added` uninitialised ones. */
#define op_vec_splice(vec, index, removed, added)                                                 \
	do {                                                                                      \
		size_t at_ = (index), out_ = (removed), in_ = (added);                            \
		op_vec_reserve(vec, (vec)->count - out_ + in_);                                   \
		if ((vec)->count > at_ + out_)                                                    \
			memmove((vec)->items + at_ + in_, (vec)->items + at_ + out_,              \
				((vec)->count - at_ - out_) * sizeof(__typeof__(*(vec)->items))); \
		(vec)->count = (vec)->count - out_ + in_;                                         \
	} while (0)

#define op_vec_sort(vec, compare)                                                            \
	do {                                                                                 \
		if ((vec)->count > 1)                                                        \
			qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), \
			      compare);                                                      \
	} while (0)

#define op_vec_deinit(vec)                          \
	do {                                        \
		free((vec)->items);                 \
		(vec)->items = NULL;                \
		(vec)->count = (vec)->capacity = 0; \
	} while (0)

/* Declares `item`, a pointer to each item in turn. Works on tables too. */
#define op_for_each(item, vec)                               \
	for (__typeof__(*(vec)->items) *item = (vec)->items; \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

#endif
