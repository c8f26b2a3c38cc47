#include "libop/base/vec.h"

void *op_vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = *capacity + *capacity / 2 + 4;

	*capacity = OP_MAX(grown, wanted);
	return op_realloc(items, *capacity, item_size);
}

void op_string_vec_deinit(struct op_string_vec *strings)
{
	op_for_each (string, strings)
		free(*string);
	op_vec_deinit(strings);
}
