#include "libop/base/sort.h"

#include <stdbool.h>

#include "libop/base/vec.h"

enum { FEW = 32, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static void insert_each(struct op_keyed *items, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct op_keyed item = items[i];
		size_t at = i;

		for (; at && items[at - 1].key > item.key; at--)
			items[at] = items[at - 1];
		items[at] = item;
	}
}

static void sort_by_digit(const struct op_keyed *from, struct op_keyed *to, size_t count,
			  unsigned shift)
{
	size_t starts[DIGITS + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		starts[(from[i].key >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		starts[digit] += starts[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
}

void op_sort_keyed(struct op_keyed *items, size_t count)
{
	uint64_t varying = 0;
	bool sorted = true;

	if (count <= FEW) {
		insert_each(items, count);
		return;
	}
	for (size_t i = 1; i < count; i++) {
		varying |= items[i].key ^ items[0].key;
		sorted &= items[i - 1].key <= items[i].key;
	}
	if (sorted)
		return;
	OP_AUTO_FREE struct op_keyed *spare = op_realloc(NULL, count, sizeof(*spare));
	struct op_keyed *from = items;

	while (varying) {
		unsigned shift = (unsigned)__builtin_ctzll(varying);
		struct op_keyed *to = from == items ? spare : items;

		sort_by_digit(from, to, count, shift);
		varying &= ~((uint64_t)(DIGITS - 1) << shift);
		from = to;
	}
	if (from != items)
		memcpy(items, from, count * sizeof(*items));
}

void op_sort_by(void *items, size_t count, size_t item_size, op_sort_key *const *keys,
		size_t key_count)
{
	if (count < 2)
		return;
	OP_AUTO_FREE struct op_keyed *order = op_realloc(NULL, count, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		order[i].value = i;
	while (key_count--) {
		for (size_t i = 0; i < count; i++)
			order[i].key = keys[key_count]((char *)items + order[i].value * item_size);
		op_sort_keyed(order, count);
	}

	OP_AUTO_FREE char *sorted = op_realloc(NULL, count, item_size);

	for (size_t i = 0; i < count; i++)
		memcpy(sorted + i * item_size, (char *)items + order[i].value * item_size,
		       item_size);
	memcpy(items, sorted, count * item_size);
}

int op_compare_u32(const void *a, const void *b)
{
	return OP_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

int op_compare_u64(const void *a, const void *b)
{
	return OP_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}
