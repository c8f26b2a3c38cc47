#include "libop/base/intern.h"

#include "libop/base/hash.h"

enum { MAX_BLOCK_SIZE = 64 * 1024 };

void op_interner_deinit(struct op_interner *interner)
{
	op_for_each (block, &interner->blocks)
		free(*block);
	op_vec_deinit(&interner->blocks);
	op_table_deinit(&interner->entries);
	*interner = (struct op_interner){ 0 };
}

void op_interner_adopt(struct op_interner *interner, struct op_interner *from)
{
	op_for_each (block, &from->blocks)
		op_vec_push(&interner->blocks, *block);
	interner->total_size += from->total_size;
	from->blocks.count = 0;
	op_interner_deinit(from);
}

static const char *store(struct op_interner *interner, const void *bytes, size_t size)
{
	size_t needed = (size + 8) & ~(size_t)7;

	if (!interner->free_space || needed > interner->free_size) {
		interner->free_size = needed + OP_MIN(interner->total_size + 256, MAX_BLOCK_SIZE);
		interner->free_space = op_malloc(interner->free_size);
		op_vec_push(&interner->blocks, interner->free_space);
	}
	char *copy = interner->free_space;

	if (size)
		memcpy(copy, bytes, size);
	copy[size] = '\0';
	interner->free_space += needed;
	interner->free_size -= needed;
	interner->total_size += needed;
	return copy;
}

uint32_t op_intern_id(struct op_interner *interner, const void *bytes, size_t size)
{
	/* Contents whose hashes collide take the next free hash. */
	for (uint64_t hash = op_hash64(bytes, size);; hash++) {
		uint32_t id =
			op_table_id(&interner->entries, bytes, { .hash = hash, .size = size });
		struct op_interned *entry = &interner->entries.items[id];

		if (!entry->bytes) {
			entry->bytes = store(interner, bytes, size);
			return id;
		}
		if (entry->size == size && (!size || !memcmp(entry->bytes, bytes, size)))
			return id;
	}
}

const char *op_interner_find(const struct op_interner *interner, const char *text)
{
	for (uint64_t hash = op_hash64(text, strlen(text));; hash++) {
		uint32_t id = op_table_find(&interner->entries, bytes, { .hash = hash });

		if (id == OP_NONE)
			return NULL;
		if (!strcmp(interner->entries.items[id].bytes, text))
			return interner->entries.items[id].bytes;
	}
}

const void *op_intern_bytes(struct op_interner *interner, const void *bytes, size_t size)
{
	uint32_t id = op_intern_id(interner, bytes, size);

	return interner->entries.items[id].bytes;
}

const char *op_intern(struct op_interner *interner, const char *text)
{
	return op_intern_bytes(interner, text ? text : "", text ? strlen(text) : 0);
}
