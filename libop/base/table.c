#include "libop/base/table.h"

enum { MIN_SLOTS = 16, MAX_ROWS = 1 << 30, LOOKAHEAD = 16 };

void op_table_deinit(void *any_table)
{
	struct op_table *table = any_table;

	free(table->rows);
	free(table->slots);
	*table = (struct op_table){ 0 };
}

void op_table_clear(void *any_table)
{
	struct op_table *table = any_table;

	table->row_count = 0;
	if (table->slots)
		memset(table->slots, 0, ((size_t)table->slot_mask + 1) * sizeof(*table->slots));
}

static void index_row(struct op_table *table, uint32_t id, uint32_t hash)
{
	uint32_t slot = hash;

	while (table->slots[slot & table->slot_mask])
		slot++;
	table->slots[slot & table->slot_mask] = (hash & ~table->slot_mask) | (id + 1);
}

/* Each slot is fetched well before it is needed. */
static void index_rows(struct op_table *table, size_t row_size, size_t key_size)
{
	uint32_t hashes[LOOKAHEAD] = { 0 };

	for (uint32_t id = 0; id < table->row_count + LOOKAHEAD; id++) {
		uint32_t *hash = &hashes[id % LOOKAHEAD];

		if (id >= LOOKAHEAD)
			index_row(table, id - LOOKAHEAD, *hash);
		if (id < table->row_count) {
			*hash = op_table_hash((char *)table->rows + id * row_size, key_size);
			__builtin_prefetch(&table->slots[*hash & table->slot_mask], 1);
		}
	}
}

void op_table_expect(void *any_table, uint32_t row_count)
{
	struct op_table *table = any_table;
	uint32_t slot_count = MIN_SLOTS;

	while (slot_count / 2 < row_count)
		slot_count *= 2;
	free(table->slots);
	table->slots = op_calloc(slot_count, sizeof(*table->slots));
	table->slot_mask = slot_count - 1;
}

void op_table_reindex(void *any_table, size_t row_size, size_t key_size)
{
	struct op_table *table = any_table;

	op_table_expect(table, table->row_count);
	index_rows(table, row_size, key_size);
}

void op_table_reserve(struct op_table *table, uint32_t row_count, size_t row_size)
{
	if (row_count <= table->row_capacity)
		return;
	table->row_capacity = row_count;
	table->rows = op_realloc(table->rows, row_count, row_size);
}

uint32_t op_table_push(struct op_table *table, const void *row, size_t row_size)
{
	uint32_t id = table->row_count;

	if (id == MAX_ROWS)
		op_out_of_memory();
	if (id == table->row_capacity)
		op_table_reserve(table, id + id / 2 + 4, row_size);
	memcpy((char *)table->rows + id * row_size, row, row_size);
	return table->row_count++;
}

uint32_t op_table_append(struct op_table *table, const void *row, size_t row_size, size_t key_size)
{
	uint32_t id = op_table_push(table, row, row_size);

	if (!table->slots || id > table->slot_mask / 2)
		op_table_reindex(table, row_size, key_size);
	else
		index_row(table, id, op_table_hash(row, key_size));
	return id;
}
