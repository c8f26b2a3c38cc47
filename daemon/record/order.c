#include "daemon/record/order.h"

#define LOOKAHEAD ((size_t)4)
#define USUAL_STACK_SIZE ((size_t)16 << 10)
#define CACHE_LINE_SIZE 64

void opd_order_deinit(struct opd_order *order)
{
	op_vec_deinit(&order->records);
	op_vec_deinit(&order->due);
	op_vec_deinit(&order->held);
	op_vec_deinit(&order->spare);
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

/* Times count from the earliest, so that few of their bits differ. */
static void sort_due_records(struct opd_order *order, uint64_t time_ns)
{
	const struct opd_raw_record *records = order->records.items;
	uint64_t earliest_ns = UINT64_MAX;

	op_vec_reserve(&order->due, order->records.count);
	order->due.count = 0;
	for (size_t i = 0; i < order->records.count; i++)
		if (records[i].time_ns <= time_ns) {
			order->due.items[order->due.count++] =
				(struct op_keyed){ records[i].time_ns, i };
			earliest_ns = OP_MIN(earliest_ns, records[i].time_ns);
		}
	op_for_each (due, &order->due)
		due->key -= earliest_ns;
	op_sort_keyed(order->due.items, order->due.count);
}

/* Another CPU wrote it, and each step of the unwinder would wait for its own part. */
static void prefetch_stack(const struct opd_raw_record *record)
{
	size_t size = OP_MIN((size_t)record->size, USUAL_STACK_SIZE);

	for (size_t at = CACHE_LINE_SIZE; at < size; at += CACHE_LINE_SIZE)
		__builtin_prefetch((const char *)record->bytes + at);
}

void opd_order_release(struct opd_order *order, uint64_t time_ns,
		       void (*follow)(void *context, const struct opd_raw_record *record),
		       void *context)
{
	sort_due_records(order, time_ns);

	const struct opd_raw_record *records = order->records.items;
	const struct op_keyed *due = order->due.items;

	for (size_t i = 0; i < order->due.count; i++) {
		if (i + 2 * LOOKAHEAD < order->due.count)
			__builtin_prefetch(&records[due[i + 2 * LOOKAHEAD].value]);
		if (i + LOOKAHEAD < order->due.count) {
			const struct opd_raw_record *ahead = &records[due[i + LOOKAHEAD].value];

			/* A sample's last fields follow its stack. */
			__builtin_prefetch(ahead->bytes);
			__builtin_prefetch((const char *)ahead->bytes + ahead->size - 1);
		}
		if (i + 1 < order->due.count)
			prefetch_stack(&records[due[i + 1].value]);
		follow(context, &records[due[i].value]);
	}
	if (order->due.count < order->records.count)
		hold_later_records(order, time_ns);
	else
		order->records.count = 0;
}
