#include "libop/store/rows.h"

#include "libop/base/sort.h"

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

static uint64_t cell_key(const void *row)
{
	return (uint64_t)((const struct op_row *)row)->context << 32 |
	       ((const struct op_row *)row)->window;
}

static uint64_t offset_key(const void *row)
{
	return ((const struct op_row *)row)->offset;
}

static uint64_t group_key(const void *row)
{
	return group_of(row);
}

void op_rows_sort(union op_row_table *table)
{
	op_vec_sort_by(table, group_key, offset_key, cell_key);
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

/* Bits on their way to a column, the lowest first. */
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

/*
 * A step between offsets is split into its width, which is predictable and compresses, and the bits
 * below its top one, which are noise and are only packed.
 */
static void encode_group(struct op_buf *columns, const struct op_row *rows, size_t count)
{
	struct group group = describe_group(rows, count);
	struct op_row last = { .context = group.context, .window = group.window };
	struct bits bits = { 0 };

	op_buf_varint(&columns[OP_ROWS_GROUPS], rows->image);
	op_buf_varint(&columns[OP_ROWS_GROUPS], rows->event);
	op_buf_varint(&columns[OP_ROWS_GROUPS], group.flags);
	op_buf_varint(&columns[OP_ROWS_GROUPS], group.context);
	op_buf_varint(&columns[OP_ROWS_GROUPS], group.window);
	op_buf_varint(&columns[OP_ROWS_GROUPS], group.unit);
	op_buf_varint(&columns[OP_ROWS_GROUPS], count);
	for (const struct op_row *row = rows; row < rows + count; last = *row++) {
		uint64_t step = (row->offset - last.offset) >> (group.flags & ALIGNED ? 2 : 0);
		unsigned width = step ? 64 - (unsigned)__builtin_clzll(step) : 0;

		op_vec_push(&columns[OP_ROWS_SHAPES], (uint8_t)(width << 1 | (row->samples != 1)));
		put_bits(&columns[OP_ROWS_STEP_BITS], &bits, step, width ? width - 1 : 0);
		if (row->offset != last.offset)
			last.context = group.context;
		if (row->offset != last.offset || row->context != last.context)
			last.window = group.window;
		if (group.flags & MANY_CONTEXTS)
			op_buf_varint(&columns[OP_ROWS_CONTEXTS], row->context - last.context);
		if (group.flags & MANY_WINDOWS)
			op_buf_varint(&columns[OP_ROWS_WINDOWS], row->window - last.window);
		if (row->samples != 1)
			op_buf_varint(&columns[OP_ROWS_SAMPLES], row->samples);
		if (group.flags & UNEVEN_PERIODS)
			op_buf_zigzag(&columns[OP_ROWS_PERIODS],
				      (int64_t)(row->period - row->samples * group.unit));
	}
	if (bits.count)
		op_vec_push(&columns[OP_ROWS_STEP_BITS], (uint8_t)bits.value);
}

void op_rows_encode(struct op_buf *columns, const struct op_row *sorted, size_t count)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && group_of(&sorted[end]) == group_of(&sorted[first]))
			end++;
		encode_group(columns, sorted + first, end - first);
	}
}

/*
 * Stepping over a group is all that some readers do with it on their first thread, so it goes by
 * eight bytes at a time.
 */
#define EACH_BYTE UINT64_C(0x0101010101010101)

/* Up to eight, with zeros after the last. */
static inline uint64_t word_at(const uint8_t *bytes, size_t left)
{
	uint64_t word = 0;

	if (left >= 8) {
		memcpy(&word, bytes, 8);
		return le64toh(word);
	}
	while (left--)
		word = word << 8 | bytes[left];
	return word;
}

/* Each is below 128. */
static inline size_t sum_of_bytes(uint64_t word)
{
	const uint64_t each_pair = UINT64_C(0x0001000100010001);

	return (size_t)(((word + (word >> 8)) & 0xff * each_pair) * each_pair >> 48);
}

static inline struct op_cursor slice_numbers(struct op_cursor *column, size_t count)
{
	const uint8_t *bytes = column->bytes + column->position;
	size_t size = 0, left = op_cursor_left(column);

	for (; count >= 8 && size + 8 <= left; size += 8)
		count -= sum_of_bytes(~word_at(bytes + size, 8) >> 7 & EACH_BYTE);
	for (; count && size < left; size++)
		count -= bytes[size] < 0x80;
	return op_cursor_slice(column, size + count);
}

/* Counts the bits of their steps, and those that have samples. False if a width is over 64. */
static bool measure_shapes(const struct op_cursor *shapes, size_t *ret_bits, size_t *ret_odd)
{
	uint64_t too_wide = 0;
	size_t bits = 0, odd = 0;

	for (size_t at = 0; at < shapes->size; at += 8) {
		uint64_t word = word_at(shapes->bytes + at, shapes->size - at);
		uint64_t widths = word >> 1 & 0x7f * EACH_BYTE;

		too_wide |= widths + (127 - 64) * EACH_BYTE;
		bits += sum_of_bytes(widths - ((widths + 127 * EACH_BYTE) >> 7 & EACH_BYTE));
		odd += sum_of_bytes(word & EACH_BYTE);
	}
	*ret_bits = bits;
	*ret_odd = odd;
	return !(too_wide & 0x80 * EACH_BYTE);
}

bool op_rows_next_group(struct op_cursor *columns, const struct op_pack *tables,
			struct op_row_group *ret)
{
	struct op_cursor *head = &columns[OP_ROWS_GROUPS], *shapes = &ret->columns[OP_ROWS_SHAPES];
	size_t numbers[OP_ROW_COLUMNS] = { 0 }, bits = 0, odd = 0;

	ret->least = (struct op_row){ .image = op_cursor_below(head, tables->images.count) };
	ret->least.event = (uint16_t)op_cursor_below(head, tables->events.count);
	uint32_t flags = op_cursor_below(head, FLAG_LIMIT);

	ret->least.context = op_cursor_below(head, tables->contexts.count);
	ret->least.window = op_cursor_below(head, tables->windows.count);
	ret->least.period = op_cursor_varint(head);
	ret->least.stacked = flags & STACKED;
	ret->is_aligned = flags & ALIGNED;
	*shapes = op_cursor_slice(&columns[OP_ROWS_SHAPES], op_cursor_below(head, OP_MAX_ROWS + 1));
	if (!measure_shapes(shapes, &bits, &odd))
		return false;
	ret->columns[OP_ROWS_STEP_BITS] =
		op_cursor_slice(&columns[OP_ROWS_STEP_BITS], (bits + 7) / 8);
	numbers[OP_ROWS_CONTEXTS] = flags & MANY_CONTEXTS ? shapes->size : 0;
	numbers[OP_ROWS_WINDOWS] = flags & MANY_WINDOWS ? shapes->size : 0;
	numbers[OP_ROWS_SAMPLES] = odd;
	numbers[OP_ROWS_PERIODS] = flags & UNEVEN_PERIODS ? shapes->size : 0;

	bool failed = head->failed || shapes->failed || columns[OP_ROWS_STEP_BITS].failed;

	for (size_t i = OP_ROWS_CONTEXTS; i < OP_ROW_COLUMNS; i++) {
		ret->columns[i] = slice_numbers(&columns[i], numbers[i]);
		failed |= columns[i].failed;
	}
	return !failed;
}

/* Up to 63 bits, from a column that has them. What lies above them is rubbish. */
static inline uint64_t bits_at(const struct op_cursor *column, size_t bit, unsigned count)
{
	size_t byte = bit / 8;
	uint64_t value = 0;

	if (count <= 56 && byte + 8 <= column->size) {
		memcpy(&value, column->bytes + byte, 8);
		return le64toh(value) >> bit % 8;
	}
	if (count)
		value = column->bytes[byte] >> bit % 8;
	for (unsigned got = 8 - bit % 8; got < count; got += 8)
		value |= (uint64_t)column->bytes[++byte] << got;
	return value;
}

/* Nearly every number here is one byte, and whether a row has one cannot be predicted. */
static inline uint64_t next_number(struct op_cursor *column, bool is_there, uint64_t otherwise)
{
	if (column->position == column->size)
		return otherwise;
	uint64_t byte = column->bytes[column->position], mask = -(uint64_t)is_there;

	if (byte & mask & 0x80)
		return op_cursor_varint(column);
	column->position += is_there;
	return (byte & mask) | (otherwise & ~mask);
}

bool op_row_group_decode(const struct op_row_group *group, struct op_row_vec *ret)
{
	const struct op_cursor shapes = group->columns[OP_ROWS_SHAPES];
	const struct op_cursor bits = group->columns[OP_ROWS_STEP_BITS];
	struct op_cursor contexts = group->columns[OP_ROWS_CONTEXTS];
	struct op_cursor windows = group->columns[OP_ROWS_WINDOWS];
	struct op_cursor samples = group->columns[OP_ROWS_SAMPLES];
	struct op_cursor periods = group->columns[OP_ROWS_PERIODS];
	const struct op_row least = group->least;
	unsigned shift = group->is_aligned ? 2 : 0;
	uint64_t offset = 0;

	op_vec_reserve(ret, ret->count + shapes.size + 1);
	struct op_row *rows = ret->items + ret->count;

	for (size_t i = 0, bit = 0; i < shapes.size; i++) {
		unsigned width = shapes.bytes[i] / 2U, count = width - (width > 0);
		uint64_t top = UINT64_C(1) << count;

		offset += ((width ? top : 0) | (bits_at(&bits, bit, count) & (top - 1))) << shift;
		bit += count;
		rows[i] = least;
		rows[i].offset = offset;
		rows[i].samples = next_number(&samples, shapes.bytes[i] & 1, 1);
		rows[i].period = rows[i].samples * least.period;
	}
	for (size_t i = 0; periods.size && i < shapes.size; i++)
		rows[i].period += (uint64_t)op_cursor_zigzag(&periods);
	for (uint32_t i = 0, context = 0, window = 0;
	     (contexts.size || windows.size) && i < shapes.size; i++) {
		uint32_t rise = (uint32_t)next_number(&contexts, true, 0);
		uint32_t stays = -(uint32_t)(shapes.bytes[i] < 2);

		context = (context & stays) + rise;
		window = (window & stays & -(uint32_t)!rise) +
			 (uint32_t)next_number(&windows, true, 0);
		rows[i].context += context;
		rows[i].window += window;
	}
	if (contexts.failed || windows.failed || samples.failed || periods.failed)
		return false;
	ret->count += shapes.size;
	return true;
}

bool op_rows_decode_rest(struct op_cursor *columns, const struct op_pack *tables,
			 bool (*take)(void *context, const struct op_row_group *group),
			 void *context, struct op_row_vec *ret)
{
	struct op_row_group group;

	ret->count = 0;
	while (op_cursor_left(&columns[OP_ROWS_GROUPS])) {
		if (!op_rows_next_group(columns, tables, &group) ||
		    columns[OP_ROWS_SHAPES].position > OP_MAX_ROWS)
			return false;
		if ((!take || !take(context, &group)) && !op_row_group_decode(&group, ret))
			return false;
	}
	op_for_each (row, ret)
		if (row->context >= tables->contexts.count || row->window >= tables->windows.count)
			return false;
	return !op_columns_failed(columns);
}

bool op_rows_decode(struct op_cursor *columns, const struct op_pack *tables, struct op_row_vec *ret)
{
	return op_rows_decode_rest(columns, tables, NULL, NULL, ret);
}
