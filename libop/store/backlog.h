/*
 * Flat counts that wait outside a pack, in a few bytes each, to be summed one image at a time. A
 * reader that needs no addresses in the end then never holds a table of them all. Its ids are those
 * of the pack that it goes with. A zeroed one is empty.
 */
#ifndef OP_STORE_BACKLOG_H
#define OP_STORE_BACKLOG_H

#include "libop/base/buf.h"
#include "libop/store/pack.h"

/* What a count's key holds besides its location. */
struct op_backlog_cell {
	uint32_t window, event, context, zero;

	uint64_t unit; /* the usual period */
};

struct op_backlog_row {
	uint64_t offset;
	uint32_t cell, zero;

	uint64_t samples, period;
};

struct op_backlog_rows OP_VEC_BODY(struct op_backlog_row);

struct op_backlog_image {
	struct op_buf bytes;
	uint64_t last_offset;
	size_t row_count, restarts; /* where an offset was below the one before */
	size_t summed_size; /* of the bytes, when equal rows were last joined */
};

struct op_backlog {
	OP_TABLE(struct op_backlog_cell) cells;
	OP_VEC(struct op_backlog_image) images; /* by image; those at the end may be absent */
	uint32_t last_cell;
	uint64_t added; /* rows */
};

void op_backlog_deinit(struct op_backlog *backlog);
#define OP_AUTO_BACKLOG OP_CLEANUP(op_backlog_deinit) struct op_backlog

/* The count's own location and callers are ignored. Rising offsets take the least room. */
void op_backlog_add(struct op_backlog *backlog, struct op_location location,
		    const struct op_count *count);

/* A measure of the work that waits for an image; 0 if there is none. */
static inline size_t op_backlog_size(const struct op_backlog *backlog, uint32_t image)
{
	return image < backlog->images.count ? backlog->images.items[image].bytes.count : 0;
}

/*
 * Moves an image's rows to the empty `ret`, in order of offset; equal ones may remain. Several
 * threads may each take another image at once.
 */
void op_backlog_take(struct op_backlog *backlog, uint32_t image, struct op_backlog_rows *ret);

#endif
