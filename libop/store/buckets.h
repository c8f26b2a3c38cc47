/*
 * Flat counts in a bucket for each image, outside a pack and as they were stored, to be decoded and
 * summed over time one bucket at a time, and on any thread. A reader that needs no addresses in the
 * end then never holds a table of them all. A zeroed one is empty.
 */
#ifndef OP_STORE_BUCKETS_H
#define OP_STORE_BUCKETS_H

#include <stdatomic.h>

#include "libop/store/rows.h"

/* Its ids are those of the pack that the buckets go with. */
struct op_bucket_row {
	uint64_t offset;
	uint32_t context;
	uint16_t event;
	bool is_used;
	uint64_t samples, period;
};

struct op_bucket_rows OP_VEC_BODY(struct op_bucket_row);

/* What the ids within the groups of one part mean. Each is needed once a group has many of them. */
struct op_bucket_part {
	struct op_u32_vec contexts; /* the pack's */
	OP_VEC(bool) windows; /* whether each is wanted */
};

struct op_bucket {
	struct op_buf bytes;
	size_t row_count;
	size_t summed_size; /* of the bytes, when equal rows were last joined */
};

struct op_buckets {
	OP_VEC(struct op_bucket_part) parts;
	OP_VEC(struct op_bucket) images; /* by image; those at the end may be absent */
	size_t size; /* of all their bytes */
	atomic_bool met_malformed; /* rows, which were left out */
};

void op_buckets_deinit(struct op_buckets *buckets);
#define OP_AUTO_BUCKETS OP_CLEANUP(op_buckets_deinit) struct op_buckets

/*
 * Copies a group of the last of the parts. Its image and event are the pack's, and so is its
 * context unless it has many. If it has one window, that is wanted.
 */
void op_buckets_add(struct op_buckets *buckets, const struct op_row_group *group);

/* A measure of the work that waits for an image; 0 if there is none. */
static inline size_t op_buckets_size(const struct op_buckets *buckets, uint32_t image)
{
	return image < buckets->images.count ? buckets->images.items[image].bytes.count : 0;
}

/*
 * Moves an image's sums to the empty `ret`, in order of offset. Several threads may each take
 * another image at once.
 */
void op_buckets_take(struct op_buckets *buckets, uint32_t image, struct op_bucket_rows *ret);

#endif
