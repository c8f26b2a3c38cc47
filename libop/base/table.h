/*
 * The interning table: an array of fixed-size rows, indexed by the bytes that begin each row.
 * A row's id is its place in the array, so ids are dense and in order of first use. Rows are never
 * removed. A zeroed table is empty. Keys hold no padding and are a multiple of four bytes long.
 *
 *	struct total { uint32_t image, event; uint64_t samples; };
 *	OP_AUTO_TABLE(struct total) totals = { 0 };
 *	op_table_row(&totals, samples, { .image = 3, .event = 0 })->samples += 1;
 *
 * The second argument names the first member that is not part of the key.
 */
#ifndef OP_BASE_TABLE_H
#define OP_BASE_TABLE_H

#include <stdbool.h>

#include "libop/base/vec.h"

/* No row. */
#define OP_NONE UINT32_MAX

struct op_table {
	void *rows;
	uint32_t row_count;
	uint32_t row_capacity;
	/*
	 * Open addressing, at most half full. Within the mask a slot holds id + 1, or 0; above it,
	 * the hash's own bits, so that a probe seldom has to fetch a row that it does not want.
	 */
	uint32_t *slots;
	uint32_t slot_mask;
};

#define OP_TABLE_BODY(type)                      \
	{                                        \
		struct op_table untyped;         \
		struct {                         \
			__typeof__(type) *items; \
			uint32_t count;          \
		};                               \
	}
#define OP_TABLE(type) union OP_TABLE_BODY(type)
#define OP_AUTO_TABLE(type) OP_CLEANUP(op_table_deinit) OP_TABLE(type)

/* These take a pointer to any OP_TABLE. Clearing keeps the memory. */
void op_table_deinit(void *table);
void op_table_clear(void *table);
/* Gives a table that has never had a row an index for so many. */
void op_table_expect(void *table, uint32_t row_count);
/* Rebuilds the index after rows were changed, moved or cut off in place. */
void op_table_reindex(void *table, size_t row_size, size_t key_size);

/* Adds a row that the index will not find until it is rebuilt. */
uint32_t op_table_push(struct op_table *table, const void *row, size_t row_size);
void op_table_reserve(struct op_table *table, uint32_t row_count, size_t row_size);
uint32_t op_table_append(struct op_table *table, const void *row, size_t row_size, size_t key_size);

static inline uint32_t op_table_hash(const void *key, size_t key_size)
{
	const unsigned char *bytes = key;
	uint64_t hash = 0;

	for (size_t i = 0; i < key_size; i += 8) {
		uint64_t word = 0;

		memcpy(&word, bytes + i, key_size - i < 8 ? 4 : 8);
		hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
		hash ^= hash >> 32;
	}
	return (uint32_t)((hash * 0xd6e8feb86659fd93U) >> 32);
}

static inline uint32_t op_table_lookup(const struct op_table *table, const void *key,
				       size_t row_size, size_t key_size)
{
	if (!table->slots)
		return OP_NONE;
	uint32_t hash = op_table_hash(key, key_size), mask = table->slot_mask;

	for (uint32_t slot = hash;; slot++) {
		uint32_t held = table->slots[slot & mask], id = (held & mask) - 1;

		if (!held || ((held ^ hash) <= mask &&
			      !memcmp((char *)table->rows + id * row_size, key, key_size)))
			return id;
	}
}

static inline void op_table_prefetch_slot(const struct op_table *table, const void *key,
					  size_t key_size)
{
	if (table->slots)
		__builtin_prefetch(&table->slots[op_table_hash(key, key_size) & table->slot_mask],
				   1);
}

#define OP_TABLE_BATCH 32

/*
 * For a table that outgrows the caches: asks for the slots of up to OP_TABLE_BATCH rows that are
 * about to be looked up, and then for the rows that those lead to.
 */
static inline void op_table_prefetch(const struct op_table *table, const void *rows, size_t count,
				     size_t row_size, size_t key_size)
{
	uint32_t hashes[OP_TABLE_BATCH], mask = table->slot_mask;

	if (!table->slots)
		return;
	for (size_t i = 0; i < count; i++) {
		hashes[i] = op_table_hash((const char *)rows + i * row_size, key_size);
		__builtin_prefetch(&table->slots[hashes[i] & mask]);
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t held = table->slots[hashes[i] & mask];

		if (held && (held ^ hashes[i]) <= mask)
			__builtin_prefetch((const char *)table->rows +
					   ((held & mask) - 1) * row_size);
	}
}

static inline uint32_t op_table_intern(struct op_table *table, const void *row, size_t row_size,
				       size_t key_size)
{
	uint32_t id = op_table_lookup(table, row, row_size, key_size);

	return id != OP_NONE ? id : op_table_append(table, row, row_size, key_size);
}

#define OP_ROW_TYPE(table) __typeof__(*(table)->items)
#define OP_TABLE_CALL(function, table, key_size, ...)                       \
	({                                                                  \
		const OP_ROW_TYPE(table) key_ = __VA_ARGS__;                \
		function(&(table)->untyped, &key_, sizeof(key_), key_size); \
	})

/* The id of the row with this key, or OP_NONE. */
#define op_table_find(table, first_value, ...)                                           \
	OP_TABLE_CALL(op_table_lookup, table, offsetof(OP_ROW_TYPE(table), first_value), \
		      __VA_ARGS__)
/* The id of the row with this key; the given row is added if there is none. */
#define op_table_id(table, first_value, ...)                                             \
	OP_TABLE_CALL(op_table_intern, table, offsetof(OP_ROW_TYPE(table), first_value), \
		      __VA_ARGS__)
/* As op_table_id(), but a pointer, good until the next row is added. */
#define op_table_row(table, first_value, ...)                                    \
	({                                                                       \
		uint32_t row_id_ = op_table_id(table, first_value, __VA_ARGS__); \
		&(table)->items[row_id_];                                        \
	})
/* For tables in which the whole row is the key. */
#define op_set_id(table, ...) \
	OP_TABLE_CALL(op_table_intern, table, sizeof(OP_ROW_TYPE(table)), __VA_ARGS__)
#define op_set_find(table, ...) \
	OP_TABLE_CALL(op_table_lookup, table, sizeof(OP_ROW_TYPE(table)), __VA_ARGS__)

#endif
