#include "libop/store/load.h"

#include "libop/base/clock.h"
#include "libop/store/rows.h"
#include "libop/store/span.h"

/* These numbers are stored. */
enum { GROUPS, SECONDS, SAMPLES, PERIODS };

static int compare_rows(const void *left, const void *right)
{
	const struct op_load *a = left, *b = right;

	if (a->event != b->event)
		return OP_COMPARE(a->event, b->event);
	if (a->context != b->context)
		return OP_COMPARE(a->context, b->context);
	return OP_COMPARE(a->wall_second, b->wall_second);
}

static void encode_group(struct op_buf *columns, const struct op_load *rows, size_t count)
{
	struct op_period_vote vote = { 0 };
	uint64_t second = 0;

	for (size_t i = 0; i < count; i++)
		op_period_vote(&vote, rows[i].samples, rows[i].period);
	op_buf_varint(&columns[GROUPS], rows->event);
	op_buf_varint(&columns[GROUPS], rows->context);
	op_buf_varint(&columns[GROUPS], vote.unit);
	op_buf_varint(&columns[GROUPS], count);
	for (const struct op_load *row = rows; row < rows + count; second = row++->wall_second) {
		op_buf_varint(&columns[SECONDS], row->wall_second - second);
		op_buf_varint(&columns[SAMPLES], row->samples);
		op_buf_zigzag(&columns[PERIODS], (int64_t)(row->period - row->samples * vote.unit));
	}
}

struct op_span op_load_encode(struct op_buf *columns, struct op_pack *block)
{
	const struct op_load *rows = block->load.items;
	struct op_span scope = { 0 };

	op_vec_sort(&block->load, compare_rows);
	for (size_t first = 0, end = 0; first < block->load.count; first = end) {
		while (end < block->load.count && rows[end].event == rows[first].event &&
		       rows[end].context == rows[first].context)
			end++;
		encode_group(columns, rows + first, end - first);
		scope = op_span_hull(
			scope, (struct op_span){ rows[first].wall_second * OP_SECOND,
						 (rows[end - 1].wall_second + 1) * OP_SECOND });
	}
	return scope;
}

bool op_load_decode(struct op_cursor *columns, const struct op_pack *tables,
		    struct op_load_vec *ret)
{
	while (op_cursor_left(&columns[GROUPS])) {
		struct op_load row = { .event = op_cursor_below(&columns[GROUPS],
								tables->events.count) };

		row.context = op_cursor_below(&columns[GROUPS], tables->contexts.count);
		uint64_t unit = op_cursor_varint(&columns[GROUPS]);
		uint32_t count = op_cursor_below(&columns[GROUPS], OP_MAX_ROWS + 1 - ret->count);

		for (; count && !columns[SECONDS].failed; count--) {
			row.wall_second += op_cursor_varint(&columns[SECONDS]);
			row.samples = op_cursor_varint(&columns[SAMPLES]);
			row.period =
				row.samples * unit + (uint64_t)op_cursor_zigzag(&columns[PERIODS]);
			op_vec_push(ret, row);
		}
	}
	return !op_columns_failed(columns);
}
