/*
 * Puts records in time order, at a cost for each that does not grow with the number of rings. They
 * stay where they lie: only those that outlast a release are copied.
 * Records of equal time keep the order in which they came.
 */
#ifndef OPD_RECORD_ORDER_H
#define OPD_RECORD_ORDER_H

#include <stdbool.h>

#include "libop/base/buf.h"
#include "libop/base/sort.h"

/* A record in its source's own layout. It is decoded when its turn comes. */
struct opd_raw_record {
	const void *bytes;
	uint64_t time_ns;
	uint32_t size : 24; /* a multiple of 8, or the copy is padded to one */
	uint32_t source : 8; /* from opd_pipeline_add_source() */
	uint32_t stream; /* the source's own number */
};

struct opd_order {
	OP_VEC(struct opd_raw_record) records;
	OP_VEC(struct op_keyed) due; /* times, and places in `records` */
	struct op_buf held, spare;
};

void opd_order_deinit(struct opd_order *order);

static inline void opd_order_add(struct opd_order *order, struct opd_raw_record record)
{
	op_vec_push(&order->records, record);
}

/* Gives `follow` each record up to and at `time_ns`. It may not add any. */
void opd_order_release(struct opd_order *order, uint64_t time_ns,
		       void (*follow)(void *context, const struct opd_raw_record *record),
		       void *context);

#endif
