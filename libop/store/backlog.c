#include "libop/store/backlog.h"

#include "libop/base/sort.h"

/* Equal rows are joined once an image's bytes have grown this much, so that time adds no memory. */
enum { SLACK = 1 << 20, GROWTH = 4, MAX_ROW_SIZE = 40 };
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
	image->last_offset = row.offset;
}

static void join_rows(struct op_backlog *backlog, uint32_t id)
{
	struct op_backlog_image *image = &backlog->images.items[id];
	OP_AUTO_FREE struct op_backlog_rows rows = { 0 };

	op_backlog_take(backlog, id, &rows);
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
	if (image->bytes.count > GROWTH * image->summed_size + SLACK)
		join_rows(backlog, location.image);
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

void op_backlog_take(struct op_backlog *backlog, uint32_t id, struct op_backlog_rows *ret)
{
	OP_AUTO_TABLE(struct op_backlog_row) sums = { 0 };
	uint64_t offset = 0;

	if (!op_backlog_size(backlog, id))
		return;
	struct op_backlog_image *image = &backlog->images.items[id];
	const uint8_t *at = image->bytes.items, *end = at + image->bytes.count;

	while (at < end) {
		offset += get_number(&at);
		uint64_t code = get_number(&at);
		uint64_t samples = code & HAS_SAMPLES ? get_number(&at) : 1;
		uint32_t cell = (uint32_t)(code >> FLAG_BITS);
		struct op_backlog_row *sum =
			op_table_row(&sums, samples, { .offset = offset, .cell = cell });

		sum->samples += samples;
		sum->period += code & HAS_PERIOD ? get_number(&at) :
						   samples * backlog->cells.items[cell].unit;
	}
	op_vec_deinit(&image->bytes);
	image->last_offset = 0;
	put_in_order(sums.items, sums.count, ret);
}
