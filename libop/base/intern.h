/*
 * The interner: one copy of each string or run of bytes. Equal contents give the same pointer, so
 * interned pointers can be compared, and used in table keys. Copies are 8-aligned, end in a NUL,
 * and stay where they are until the interner is released. A zeroed interner is empty.
 */
#ifndef OP_BASE_INTERN_H
#define OP_BASE_INTERN_H

#include "libop/base/table.h"

struct op_interned {
	uint64_t hash;
	const char *bytes;
	size_t size;
};

struct op_interner {
	OP_TABLE(struct op_interned) entries; /* by id, in order of first use */
	OP_VEC(char *) blocks;
	char *free_space;
	size_t free_size;
	size_t total_size; /* of the contents, for budgets */
};

void op_interner_deinit(struct op_interner *interner);
#define OP_AUTO_INTERNER OP_CLEANUP(op_interner_deinit) struct op_interner

uint32_t op_intern_id(struct op_interner *interner, const void *bytes, size_t size);
const void *op_intern_bytes(struct op_interner *interner, const void *bytes, size_t size);
/* Takes over the copies of `from`, which it leaves empty. They last, but are not looked among. */
void op_interner_adopt(struct op_interner *interner, struct op_interner *from);
/* NULL is taken for "". */
const char *op_intern(struct op_interner *interner, const char *text);
/* The copy of `text`, or NULL if there is none. */
const char *op_interner_find(const struct op_interner *interner, const char *text);

#endif
