#include "libop/store/backlog.h"

#include "libop/base/sort.h"

/*
 * In a long backlog, an image's equal rows are joined whenever its bytes have grown this much, so
 * that time adds no memory.
 */
enum { LONG_BACKLOG = 16 << 20, SLACK = 1 << 16, GROWTH = 4 };
/* Sorting so few runs costs less than looking for equal rows. */
enum { FEW_RESTARTS = 4, MAX_ROW_SIZE = 40 };
/* Below a row's cell: what follows it. */
enum { HAS_SAMPLES = 1, HAS_PERIOD = 2, FLAG_BITS = 2 };

void op_backlog_deinit(struct op_backlog *backlog)
{
	op_for_each (image, &backlog->images)
		op_vec_deinit(&image->bytes);
	op_vec_deinit(&backlog->images);
	op_table_deinit(&backlog->cells);
}

static inline uint8_t *put_number(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at = (uint8_t)value;
	return at + 1;
}

/* The bytes are our own, so they need no checks. */
static inline uint64_t get_number(const uint8_t **at)
{
	uint64_t value = 0;
	unsigned shift = 0;

	for (; **at & 0x80; shift += 7)
		value |= (uint64_t)(*(*at)++ & 0x7f) << shift;
	return value | (uint64_t)(*(*at)++) << shift;
}

static inline void put_row(const struct op_backlog *backlog, struct op_backlog_image *image,
			   struct op_backlog_row row)
{
	uint64_t flags = row.samples != 1 ? HAS_SAMPLES : 0;

	if (row.period != row.samples * backlog->cells.items[row.cell].unit)
		flags |= HAS_PERIOD;
	op_vec_reserve(&image->bytes, image->bytes.count + MAX_ROW_SIZE);
	uint8_t *at = image->bytes.items + image->bytes.count;

	at = put_number(at, row.offset - image->last_offset);
	at = put_number(at, (uint64_t)row.cell << FLAG_BITS | flags);
	if (flags & HAS_SAMPLES)
		at = put_number(at, row.samples);
	if (flags & HAS_PERIOD)
		at = put_number(at, row.period);
	image->bytes.count = (size_t)(at - image->bytes.items);
	image->restarts += row.offset < image->last_offset;
	image->row_count++;
	image->last_offset = row.offset;
}

static inline struct op_backlog_row get_row(const struct op_backlog *backlog, const uint8_t **at,
					    uint64_t *offset)
{
	struct op_backlog_row row = { .offset = *offset += get_number(at) };
	uint64_t code = get_number(at);

	row.cell = (uint32_t)(code >> FLAG_BITS);
	row.samples = code & HAS_SAMPLES ? get_number(at) : 1;
	row.period = code & HAS_PERIOD ? get_number(at) :
					 row.samples * backlog->cells.items[row.cell].unit;
	return row;
}

static void put_in_order(const struct op_backlog_row *rows, size_t count,
			 struct op_backlog_rows *ret)
{
	OP_AUTO_FREE struct op_keyed *order = op_calloc(count, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		order[i] = (struct op_keyed){ rows[i].offset, i };
	op_sort_keyed(order, count);
	op_vec_reserve(ret, count);
	for (size_t i = 0; i < count; i++)
		ret->items[ret->count++] = rows[order[i].value];
}

static void read_summed(const struct op_backlog *backlog, const struct op_backlog_image *image,
			struct op_backlog_rows *ret)
{
	OP_AUTO_TABLE(struct op_backlog_row) sums = { 0 };
	struct op_backlog_row batch[OP_TABLE_BATCH];
	const uint8_t *at = image->bytes.items;
	uint64_t offset = 0;

	for (size_t left = image->row_count, count; left; left -= count) {
		count = OP_MIN(left, OP_TABLE_BATCH);
		for (size_t i = 0; i < count; i++)
			batch[i] = get_row(backlog, &at, &offset);
		op_table_prefetch(&sums.untyped, batch, count, sizeof(*batch),
				  offsetof(struct op_backlog_row, samples));
		for (size_t i = 0; i < count; i++) {
			struct op_backlog_row *sum =
				op_table_row(&sums, samples,
					     { .offset = batch[i].offset, .cell = batch[i].cell });

			sum->samples += batch[i].samples;
			sum->period += batch[i].period;
		}
	}
	put_in_order(sums.items, sums.count, ret);
}

static void read_as_they_are(const struct op_backlog *backlog, const struct op_backlog_image *image,
			     struct op_backlog_rows *ret)
{
	OP_AUTO_FREE struct op_backlog_rows unsorted = { 0 };
	struct op_backlog_rows *rows = image->restarts ? &unsorted : ret;
	const uint8_t *at = image->bytes.items;
	uint64_t offset = 0;

	op_vec_reserve(rows, image->row_count);
	while (rows->count < image->row_count)
		rows->items[rows->count++] = get_row(backlog, &at, &offset);
	if (image->restarts)
		put_in_order(unsorted.items, unsorted.count, ret);
}

static void clear_image(struct op_backlog_image *image)
{
	op_vec_deinit(&image->bytes);
	*image = (struct op_backlog_image){ 0 };
}

static void join_rows(const struct op_backlog *backlog, struct op_backlog_image *image)
{
	OP_AUTO_FREE struct op_backlog_rows rows = { 0 };

	read_summed(backlog, image, &rows);
	clear_image(image);
	op_for_each (row, &rows)
		put_row(backlog, image, *row);
	image->summed_size = image->bytes.count;
}

static uint32_t cell_of(struct op_backlog *backlog, const struct op_count *count)
{
	if (backlog->cells.count) {
		const struct op_backlog_cell *last = &backlog->cells.items[backlog->last_cell];

		if (last->context == count->context && last->window == count->window &&
		    last->event == count->event)
			return backlog->last_cell;
	}
	return backlog->last_cell = op_table_id(&backlog->cells, unit,
						{ count->window, count->event, count->context, 0,
						  count->period / OP_MAX(count->samples, 1) });
}

void op_backlog_add(struct op_backlog *backlog, struct op_location location,
		    const struct op_count *count)
{
	while (backlog->images.count <= location.image)
		op_vec_push(&backlog->images, { 0 });
	struct op_backlog_image *image = &backlog->images.items[location.image];
	uint32_t cell = cell_of(backlog, count);

	put_row(backlog, image,
		(struct op_backlog_row){ location.offset, cell, 0, count->samples, count->period });
	if (++backlog->added > LONG_BACKLOG &&
	    image->bytes.count > GROWTH * image->summed_size + SLACK)
		join_rows(backlog, image);
}

void op_backlog_take(struct op_backlog *backlog, uint32_t image, struct op_backlog_rows *ret)
{
	if (!op_backlog_size(backlog, image))
		return;
	struct op_backlog_image *held = &backlog->images.items[image];

	(held->restarts > FEW_RESTARTS ? read_summed : read_as_they_are)(backlog, held, ret);
	clear_image(held);
}
