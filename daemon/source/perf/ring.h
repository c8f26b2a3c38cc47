/*
 * The reading side of a perf ring. A reader takes what has been written, uses it in place, and
 * then gives the space back; until it does, the kernel cannot reuse it. A zeroed ring is unmapped,
 * and reads as empty.
 */
#ifndef OPD_SOURCE_PERF_RING_H
#define OPD_SOURCE_PERF_RING_H

#include <linux/perf_event.h>

#include "libop/base/buf.h"
#include "libop/base/cursor.h"

/* Whole records, 8-aligned. */
struct opd_door;

struct opd_ring_run {
	const uint8_t *bytes;
	size_t size;
};

/* Those before the end of the ring, the one that crosses it, and those after. */
#define OPD_RING_RUNS 3

struct opd_ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size; /* a power of two */
	uint64_t tail, head; /* the bounds of what was taken */
	struct opd_ring_run runs[OPD_RING_RUNS]; /* what was taken, in order; any may be empty */
	struct op_buf joined;
};

/* `size` is a power of two, and at least a page. False with errno set; EPERM is the lock limit. */
bool opd_ring_init(struct opd_ring *ring, int fd, size_t size);
/* The same for a worker, which may lock little memory by itself. */
bool opd_ring_init_through(struct opd_ring *ring, struct opd_door *door, int fd, size_t size);
void opd_ring_deinit(struct opd_ring *ring);

/* Fills `runs` with all that has not been given back, and returns its size. */
size_t opd_ring_take(struct opd_ring *ring);
/* Gives back what was taken. Returns how many bytes the ring held by then, at most. */
size_t opd_ring_give_back(struct opd_ring *ring);
/* The bytes that have not been given back, taken or not. */
size_t opd_ring_unread(const struct opd_ring *ring);

/* Cuts the first record from a run. NULL at its end, and at a record of impossible length. */
static inline const struct perf_event_header *opd_ring_run_next(struct opd_ring_run *run)
{
	const struct perf_event_header *header = (const void *)run->bytes;

	if (run->size < sizeof(*header) || header->size < sizeof(*header) ||
	    header->size > run->size)
		return NULL;
	run->bytes += header->size;
	run->size -= header->size;
	return header;
}

#endif
