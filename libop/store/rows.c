#include "libop/store/rows.h"

/*
 * A step between offsets is split into its width, which is predictable and compresses, and the bits
 * below its top one, which are noise and are only packed.
 */
enum { GROUPS, WIDTHS, STEP_BITS, CONTEXTS, WINDOWS, SAMPLES, PERIODS };
/* A group's flags. */
enum {
	STACKED = 1,
	UNEVEN_PERIODS = 2,
	MANY_CONTEXTS = 4,
	MANY_WINDOWS = 8,
	ALIGNED = 16,
	FLAG_LIMIT = 32
};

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
	struct group group = { ALIGNED | (rows->stacked ? STACKED : 0), rows->context, rows->window,
			       0 };
	struct op_period_vote vote = { 0 };

	for (size_t i = 0; i < count; i++) {
		op_period_vote(&vote, rows[i].samples, rows[i].period);
		group.flags |= rows[i].context != rows->context ? MANY_CONTEXTS : 0;
		group.flags |= rows[i].window != rows->window ? MANY_WINDOWS : 0;
		if (rows[i].offset % 4)
			group.flags &= ~(uint32_t)ALIGNED;
		group.context = OP_MIN(group.context, rows[i].context);
		group.window = OP_MIN(group.window, rows[i].window);
	}
	group.flags |= vote.lead != count ? UNEVEN_PERIODS : 0;
	group.unit = vote.unit;
	return group;
}

/* Bits on their way to or from a column, the lowest first. */
struct bits {
	uint64_t value;
	unsigned count;
};

static void put_bits(struct op_buf *column, struct bits *bits, uint64_t value, unsigned count)
{
	for (unsigned part; count; count -= part, value >>= part) {
		part = OP_MIN(count, 32);
		bits->value |= (value & ((UINT64_C(1) << part) - 1)) << bits->count;
		for (bits->count += part; bits->count >= 8; bits->count -= 8, bits->value >>= 8)
			op_vec_push(column, (uint8_t)bits->value);
	}
}

static inline uint64_t get_bits(struct op_cursor *column, struct bits *bits, unsigned count)
{
	uint64_t value = 0;

	for (unsigned done = 0, part; done < count; done += part) {
		part = OP_MIN(count - done, 32);
		for (; bits->count < part; bits->count += 8)
			bits->value |= (uint64_t)op_cursor_u8(column) << bits->count;
		value |= (bits->value & ((UINT64_C(1) << part) - 1)) << done;
		bits->value >>= part;
		bits->count -= part;
	}
	return value;
}

static void encode_group(struct op_buf *columns, const struct op_row *rows, size_t count)
{
	struct group group = describe_group(rows, count);
	struct op_row last = { .context = group.context, .window = group.window };
	struct bits bits = { 0 };

	op_buf_varint(&columns[GROUPS], rows->image);
	op_buf_varint(&columns[GROUPS], rows->event);
	op_buf_varint(&columns[GROUPS], group.flags);
	op_buf_varint(&columns[GROUPS], group.context);
	op_buf_varint(&columns[GROUPS], group.window);
	op_buf_varint(&columns[GROUPS], group.unit);
	op_buf_varint(&columns[GROUPS], count);
	for (const struct op_row *row = rows; row < rows + count; last = *row++) {
		uint64_t step = (row->offset - last.offset) >> (group.flags & ALIGNED ? 2 : 0);
		unsigned width = step ? 64 - (unsigned)__builtin_clzll(step) : 0;

		op_vec_push(&columns[WIDTHS], (uint8_t)(width << 1 | (row->samples != 1)));
		put_bits(&columns[STEP_BITS], &bits, step, width ? width - 1 : 0);
		if (row->offset != last.offset)
			last.context = group.context;
		if (row->offset != last.offset || row->context != last.context)
			last.window = group.window;
		if (group.flags & MANY_CONTEXTS)
			op_buf_varint(&columns[CONTEXTS], row->context - last.context);
		if (group.flags & MANY_WINDOWS)
			op_buf_varint(&columns[WINDOWS], row->window - last.window);
		if (row->samples != 1)
			op_buf_varint(&columns[SAMPLES], row->samples);
		if (group.flags & UNEVEN_PERIODS)
			op_buf_zigzag(&columns[PERIODS],
				      (int64_t)(row->period - row->samples * group.unit));
	}
	if (bits.count)
		op_vec_push(&columns[STEP_BITS], (uint8_t)bits.value);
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
	size_t count = op_cursor_below(&columns[GROUPS], op_cursor_left(&columns[WIDTHS]) + 1);
	const uint8_t *shapes = op_cursor_bytes(&columns[WIDTHS], count);
	struct bits bits = { 0 };

	if (columns[GROUPS].failed || !shapes || ret->count + count > OP_MAX_ROWS)
		return false;
	op_vec_reserve(ret, ret->count + count);
	for (size_t i = 0; i < count; i++) {
		unsigned width = OP_MIN(shapes[i] / 2U, 64U);
		uint64_t step = width ? UINT64_C(1) << (width - 1) |
						get_bits(&columns[STEP_BITS], &bits, width - 1) :
					0;
		uint64_t context =
			group.flags & MANY_CONTEXTS ? next_number(&columns[CONTEXTS]) : 0;
		uint64_t window = group.flags & MANY_WINDOWS ? next_number(&columns[WINDOWS]) : 0;

		row.offset += step << (group.flags & ALIGNED ? 2 : 0);
		row.window = (step || context ? group.window : row.window) + (uint32_t)window;
		row.context = (step ? group.context : row.context) + (uint32_t)context;
		row.samples = shapes[i] & 1 ? next_number(&columns[SAMPLES]) : 1;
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
