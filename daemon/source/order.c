#include "daemon/source/order.h"

void opd_order_deinit(struct opd_order *order)
{
	op_vec_deinit(&order->records);
	op_vec_deinit(&order->heap);
	op_vec_deinit(&order->held);
	op_vec_deinit(&order->spare);
}

static bool is_earlier(const struct opd_run *a, const struct opd_run *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->next < b->next;
}

static void sift_down(struct opd_run *heap, size_t count, size_t at)
{
	struct opd_run run = heap[at];

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count && is_earlier(&heap[child + 1], &heap[child]))
			child++;
		if (!is_earlier(&heap[child], &run))
			break;
		heap[at] = heap[child];
	}
	heap[at] = run;
}

static void find_runs(struct opd_order *order)
{
	const struct opd_raw_record *records = order->records.items;

	order->heap.count = 0;
	for (size_t start = 0, end; start < order->records.count; start = end) {
		end = start + 1;
		while (end < order->records.count &&
		       records[end].time_ns >= records[end - 1].time_ns)
			end++;
		op_vec_push(&order->heap, { records[start].time_ns, start, end });
	}
	for (size_t at = order->heap.count / 2; at--;)
		sift_down(order->heap.items, order->heap.count, at);
}

static size_t padded(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

static void hold_later_records(struct opd_order *order, uint64_t time_ns)
{
	size_t count = 0, size = 0;

	op_for_each (record, &order->records)
		if (record->time_ns > time_ns) {
			size += padded(record->size);
			order->records.items[count++] = *record;
		}
	order->records.count = count;

	struct op_buf fresh = order->spare;

	fresh.count = 0;
	uint8_t *at = op_buf_extend(&fresh, size);

	op_for_each (record, &order->records) {
		record->bytes = memcpy(at, record->bytes, record->size);
		at += padded(record->size);
	}
	order->spare = order->held;
	order->held = fresh;
}

void opd_order_release(struct opd_order *order, uint64_t time_ns,
		       void (*follow)(void *context, const struct opd_raw_record *record),
		       void *context)
{
	find_runs(order);

	struct opd_run *first = order->heap.items;

	while (order->heap.count && first->time_ns <= time_ns) {
		follow(context, &order->records.items[first->next++]);
		if (first->next < first->end)
			first->time_ns = order->records.items[first->next].time_ns;
		else
			*first = first[--order->heap.count];
		sift_down(first, order->heap.count, 0);
	}
	if (order->heap.count)
		hold_later_records(order, time_ns);
	else
		order->records.count = 0;
}
