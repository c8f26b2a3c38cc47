/* Adding one pack to another. */
#ifndef OP_STORE_MERGE_H
#define OP_STORE_MERGE_H

#include "libop/store/selection.h"

/*
 * Adds what is selected of `from` to `into`. Only rows that something selected refers to come
 * along, but wanted events do so regardless. The account follows the span and the events alone.
 */
void op_pack_merge(struct op_pack *into, const struct op_pack *from,
		   const struct op_selection *selection);

#endif
