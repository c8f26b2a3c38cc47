/* Binary search for a bound. bsearch() finds only an equal item. */
#ifndef OP_BASE_BISECT_H
#define OP_BASE_BISECT_H

#include <stddef.h>

/*
 * The first `index` below `count` for which `is_before` is false, or `count` if there is none.
 * `is_before` is an expression in `index`, which this declares. It must be true up to some index
 * and false from there on.
 *
 *	size_t first_at = op_bisect(i, numbers.count, numbers.items[i] < wanted);
 */
#define op_bisect(index, count, is_before)                        \
	({                                                        \
		size_t low_ = 0, high_ = (count);                 \
		while (low_ < high_) {                            \
			size_t index = low_ + (high_ - low_) / 2; \
			if (is_before)                            \
				low_ = (index) + 1;               \
			else                                      \
				high_ = (index);                  \
		}                                                 \
		low_;                                             \
	})

#endif
