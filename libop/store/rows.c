#include "libop/store/rows.h"

enum { GROUPS, OFFSETS, CONTEXTS, WINDOWS, SAMPLES, PERIODS };
/* A group's flags. */
enum { STACKED = 1, UNEVEN_PERIODS = 2, MANY_CONTEXTS = 4, MANY_WINDOWS = 8, FLAG_LIMIT = 16 };

static uint64_t group_of(const struct op_row *row)
{
	return (uint64_t)row->image << 32 | (uint64_t)row->slice << 24 | (uint64_t)row->event << 8 |
	       row->stacked;
}

static int compare_rows(const void *left, const void *right)
{
	const struct op_row *a = left, *b = right;

	if (group_of(a) != group_of(b))
		return OP_COMPARE(group_of(a), group_of(b));
	if (a->offset != b->offset)
		return OP_COMPARE(a->offset, b->offset);
	if (a->context != b->context)
		return OP_COMPARE(a->context, b->context);
	return OP_COMPARE(a->window, b->window);
}

void op_rows_sort(union op_row_table *table)
{
	op_vec_sort(table, compare_rows);
}

void op_period_vote(struct op_period_vote *vote, uint64_t samples, uint64_t period)
{
	if (!vote->lead && samples)
		vote->unit = period / samples;
	if (period == vote->unit * samples)
		vote->lead++;
	else if (vote->lead)
		vote->lead--;
}

struct group {
	uint32_t flags;
	uint32_t context, window; /* the least of each */
	uint64_t unit;
};

static struct group describe_group(const struct op_row *rows, size_t count)
{
	struct group group = { rows->stacked ? STACKED : 0, rows->context, rows->window, 0 };
	struct op_period_vote vote = { 0 };

	for (size_t i = 0; i < count; i++) {
		op_period_vote(&vote, rows[i].samples, rows[i].period);
		group.flags |= rows[i].context != rows->context ? MANY_CONTEXTS : 0;
		group.flags |= rows[i].window != rows->window ? MANY_WINDOWS : 0;
		group.context = OP_MIN(group.context, rows[i].context);
		group.window = OP_MIN(group.window, rows[i].window);
	}
	group.flags |= vote.lead != count ? UNEVEN_PERIODS : 0;
	group.unit = vote.unit;
	return group;
}

static void encode_group(struct op_buf *columns, const struct op_row *rows, size_t count)
{
	struct group group = describe_group(rows, count);
	struct op_row last = { .context = group.context, .window = group.window };

	op_buf_varint(&columns[GROUPS], rows->image);
	op_buf_varint(&columns[GROUPS], rows->event);
	op_buf_varint(&columns[GROUPS], group.flags);
	op_buf_varint(&columns[GROUPS], group.context);
	op_buf_varint(&columns[GROUPS], group.window);
	op_buf_varint(&columns[GROUPS], group.unit);
	op_buf_varint(&columns[GROUPS], count);
	for (const struct op_row *row = rows; row < rows + count; last = *row++) {
		op_buf_varint(&columns[OFFSETS], row->offset - last.offset);
		if (row->offset != last.offset)
			last.context = group.context;
		if (row->offset != last.offset || row->context != last.context)
			last.window = group.window;
		if (group.flags & MANY_CONTEXTS)
			op_buf_varint(&columns[CONTEXTS], row->context - last.context);
		if (group.flags & MANY_WINDOWS)
			op_buf_varint(&columns[WINDOWS], row->window - last.window);
		op_buf_varint(&columns[SAMPLES], row->samples);
		if (group.flags & UNEVEN_PERIODS)
			op_buf_zigzag(&columns[PERIODS],
				      (int64_t)(row->period - row->samples * group.unit));
	}
}

void op_rows_encode(struct op_buf *columns, const struct op_row *sorted, size_t count)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && group_of(&sorted[end]) == group_of(&sorted[first]))
			end++;
		encode_group(columns, sorted + first, end - first);
	}
}

/* Nearly every number here is one byte. */
static inline uint64_t next_number(struct op_cursor *column)
{
	if (column->position < column->size && column->bytes[column->position] < 0x80)
		return column->bytes[column->position++];
	return op_cursor_varint(column);
}

static bool decode_group(struct op_cursor *columns, const struct op_pack *tables,
			 struct op_row_vec *ret)
{
	struct op_row row = { 0 };
	struct group group;

	row.image = op_cursor_below(&columns[GROUPS], tables->images.count);
	row.event = (uint16_t)op_cursor_below(&columns[GROUPS], tables->events.count);
	group.flags = op_cursor_below(&columns[GROUPS], FLAG_LIMIT);
	row.context = group.context = op_cursor_below(&columns[GROUPS], tables->contexts.count);
	row.window = group.window = op_cursor_below(&columns[GROUPS], tables->windows.count);
	group.unit = op_cursor_varint(&columns[GROUPS]);
	row.stacked = group.flags & STACKED;
	size_t count = op_cursor_below(&columns[GROUPS], op_cursor_left(&columns[OFFSETS]) + 1);

	if (columns[GROUPS].failed || ret->count + count > OP_MAX_ROWS)
		return false;
	op_vec_reserve(ret, ret->count + count);
	for (; count; count--) {
		uint64_t step = next_number(&columns[OFFSETS]);
		uint64_t context =
			group.flags & MANY_CONTEXTS ? next_number(&columns[CONTEXTS]) : 0;
		uint64_t window = group.flags & MANY_WINDOWS ? next_number(&columns[WINDOWS]) : 0;

		row.offset += step;
		row.window = (step || context ? group.window : row.window) + (uint32_t)window;
		row.context = (step ? group.context : row.context) + (uint32_t)context;
		row.samples = next_number(&columns[SAMPLES]);
		row.period = row.samples * group.unit;
		if (group.flags & UNEVEN_PERIODS)
			row.period += (uint64_t)op_cursor_zigzag(&columns[PERIODS]);
		if (row.context >= tables->contexts.count || row.window >= tables->windows.count)
			return false;
		ret->items[ret->count++] = row;
	}
	return true;
}

bool op_rows_decode(struct op_cursor *columns, const struct op_pack *tables, struct op_row_vec *ret)
{
	ret->count = 0;
	while (op_cursor_left(&columns[GROUPS]))
		if (!decode_group(columns, tables, ret))
			return false;
	return !op_columns_failed(columns);
}
