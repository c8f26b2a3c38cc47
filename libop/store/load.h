/* The load by the second as it is stored: a run of rising seconds for each event and context. */
#ifndef OP_STORE_LOAD_H
#define OP_STORE_LOAD_H

#include "libop/store/container.h"

struct op_load_vec OP_VEC_BODY(struct op_load);

/* Returns a span that holds all of the block's load. Leaves that sorted, and its index stale. */
struct op_span op_load_encode(struct op_buf *columns, struct op_pack *block);
/* Appends a section's rows, whose ids are those of `tables`. False on malformed input. */
bool op_load_decode(struct op_cursor *columns, const struct op_pack *tables,
		    struct op_load_vec *ret);

#endif
