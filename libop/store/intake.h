/*
 * Counts on their way into a pack. Its tables outgrow the caches, so counts go in several at once,
 * and their cache misses overlap. One whose size is 0 is empty.
 */
#ifndef OP_STORE_INTAKE_H
#define OP_STORE_INTAKE_H

#include "libop/store/pack.h"

struct op_intake {
	size_t size;
	struct op_location locations[OP_TABLE_BATCH];
	struct op_count counts[OP_TABLE_BATCH];
};

/* Due before the pack's locations or counts are read. */
void op_intake_drain(struct op_intake *intake, struct op_pack *pack);

/* Returns a count to fill in, all but its location. It may be added to until the next call. */
static inline struct op_count *op_intake_add(struct op_intake *intake, struct op_pack *pack,
					     uint32_t image, uint64_t offset)
{
	if (intake->size == OP_TABLE_BATCH)
		op_intake_drain(intake, pack);
	intake->locations[intake->size] = (struct op_location){ .offset = offset, .image = image };
	return &intake->counts[intake->size++];
}

#endif
