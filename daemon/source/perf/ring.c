#include "daemon/source/perf/ring.h"

#include <sys/mman.h>

#include "daemon/host/door.h"

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

bool opd_ring_init(struct opd_ring *ring, int fd, size_t size)
{
	return opd_ring_init_through(ring, NULL, fd, size);
}

bool opd_ring_init_through(struct opd_ring *ring, struct opd_door *door, int fd, size_t size)
{
	uint8_t *memory = opd_door_map_ring(door, fd, page_size() + size);

	if (memory == MAP_FAILED)
		return false;
	*ring = (struct opd_ring){
		.control = (void *)memory,
		.data = memory + page_size(),
		.size = size,
	};
	return true;
}

void opd_ring_deinit(struct opd_ring *ring)
{
	if (ring->control)
		munmap(ring->control, page_size() + ring->size);
	op_vec_deinit(&ring->joined);
	*ring = (struct opd_ring){ 0 };
}

/* Moves the record that crosses the end of the ring out of the outer runs, into the middle one. */
static void join_crossing_record(struct opd_ring *ring)
{
	struct opd_ring_run *before = &ring->runs[0], *after = &ring->runs[2];
	struct opd_ring_run part = *before;

	while (opd_ring_run_next(&part))
		continue;
	if (!part.size)
		return;

	/* Records are multiples of eight bytes, so the header itself is never split. */
	size_t size = ((const struct perf_event_header *)part.bytes)->size;

	if (size <= part.size || size - part.size > after->size)
		return;
	ring->joined.count = 0;
	op_buf_append(&ring->joined, part.bytes, part.size);
	op_buf_append(&ring->joined, after->bytes, size - part.size);
	ring->runs[1] = (struct opd_ring_run){ ring->joined.items, size };
	before->size -= part.size;
	after->bytes += size - part.size;
	after->size -= size - part.size;
}

size_t opd_ring_take(struct opd_ring *ring)
{
	if (!ring->control)
		return 0;
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);

	size_t size = (size_t)(ring->head - ring->tail);
	size_t start = (size_t)ring->tail & (ring->size - 1);
	size_t before_end = OP_MIN(size, ring->size - start);

	ring->runs[0] = (struct opd_ring_run){ ring->data + start, before_end };
	ring->runs[1] = (struct opd_ring_run){ 0 };
	ring->runs[2] = (struct opd_ring_run){ ring->data, size - before_end };
	if (size > before_end)
		join_crossing_record(ring);
	return size;
}

size_t opd_ring_give_back(struct opd_ring *ring)
{
	uint64_t old_tail = ring->tail;

	if (!ring->control)
		return 0;
	ring->tail = ring->head;
	memset(ring->runs, 0, sizeof(ring->runs));
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_SEQ_CST);
	return (size_t)(__atomic_load_n(&ring->control->data_head, __ATOMIC_SEQ_CST) - old_tail);
}

size_t opd_ring_unread(const struct opd_ring *ring)
{
	if (!ring->control)
		return 0;
	return (size_t)(__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - ring->tail);
}
