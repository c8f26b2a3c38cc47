/*
 * The places of an image that samples have touched, and so need names. They are held as one bit for
 * each 64 bytes, so the memory is bounded by the size of the code, however long it is sampled.
 */
#ifndef OP_ELF_NEEDS_H
#define OP_ELF_NEEDS_H

#include "libop/base/table.h"
#include "libop/store/image.h"

/* 4 KiB of offsets. */
struct op_needed_page {
	uint64_t number;

	uint64_t lines;
};

union op_needed OP_TABLE_BODY(struct op_needed_page);

/* These two return whether anything was new. */
bool op_needed_add_page(union op_needed *needed, struct op_needed_page page);

static inline bool op_needed_add(union op_needed *needed, uint64_t offset)
{
	return op_needed_add_page(
		needed, (struct op_needed_page){ offset >> 12, UINT64_C(1) << (offset >> 6 & 63) });
}

/* Addresses of a symbol table, from the first to the last. */
struct op_range {
	uint64_t first, last;
};

/* In order, and apart. */
struct op_ranges {
	OP_VEC(struct op_range) list;
	/* Where each equal slice of their span begins among them, to shorten searches. */
	uint32_t *slices;
	unsigned slice_bits;
};

/* With no segments, as for the kernel, an offset is an address. */
void op_ranges_init(struct op_ranges *ranges, const union op_needed *needed,
		    const struct op_segment *segments, size_t segment_count);
void op_ranges_deinit(struct op_ranges *ranges);
#define OP_AUTO_RANGES OP_CLEANUP(op_ranges_deinit) struct op_ranges

/* The index of the first range that does not end below the address. */
size_t op_ranges_find(const struct op_ranges *ranges, uint64_t address);

/* Whether range `index`, as found for `address`, begins within `size` bytes of that. */
static inline bool op_ranges_reach(const struct op_ranges *ranges, size_t index, uint64_t address,
				   uint64_t size)
{
	return index < ranges->list.count && (ranges->list.items[index].first <= address ||
					      ranges->list.items[index].first - address < size);
}

#endif
