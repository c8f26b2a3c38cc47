/*
 * Flat counts as they are stored: sorted, in columns of small differences. Their ids are those of
 * the small tables that they are stored with.
 */
#ifndef OP_STORE_ROWS_H
#define OP_STORE_ROWS_H

#include "libop/store/container.h"

#define OP_MAX_STORED_EVENTS UINT16_MAX
/* In one section. */
#define OP_MAX_ROWS (1U << 20)

struct op_row {
	uint64_t offset;
	uint32_t image, context, window;
	uint16_t event;
	bool stacked; /* a section of stacks has these samples too */
	uint8_t slice; /* not stored: sorts the rows of one hour together */

	uint64_t samples, period;
};

struct op_row_vec OP_VEC_BODY(struct op_row);
union op_row_table OP_TABLE_BODY(struct op_row);

/* Adds to the row with the same key. */
static inline void op_rows_add(union op_row_table *table, const struct op_row *row)
{
	struct op_row empty = *row;

	empty.samples = empty.period = 0;
	struct op_row *found = op_table_row(table, samples, empty);

	found->samples += row->samples;
	found->period += row->period;
}

/* By image, then slice. The table is good only for reading and clearing afterwards. */
void op_rows_sort(union op_row_table *table);
void op_rows_encode(struct op_buf *columns, const struct op_row *sorted, size_t count);
/* Replaces the contents of `ret`. False on malformed input. */
bool op_rows_decode(struct op_cursor *columns, const struct op_pack *tables,
		    struct op_row_vec *ret);

/* These numbers are stored. */
enum op_row_column {
	OP_ROWS_GROUPS,
	OP_ROWS_SHAPES,
	OP_ROWS_STEP_BITS,
	OP_ROWS_CONTEXTS,
	OP_ROWS_WINDOWS,
	OP_ROWS_SAMPLES,
	OP_ROWS_PERIODS,
	OP_ROW_COLUMNS
};

/*
 * Rows of one image and event, still encoded. Its parts of the columns are borrowed, and one that
 * is empty stands for the usual value in every row.
 */
struct op_row_group {
	struct op_row least; /* with the usual period, and the least context and window */
	bool is_aligned;
	struct op_cursor columns[OP_ROW_COLUMNS];
};

/* Steps over a section's next group. False on malformed input. */
bool op_rows_next_group(struct op_cursor *columns, const struct op_pack *tables,
			struct op_row_group *ret);
/* Appends the rows, or returns false. Their contexts and windows are for the caller to check. */
bool op_row_group_decode(const struct op_row_group *group, struct op_row_vec *ret);

/*
 * As op_rows_decode(), but leaves out the groups for which `take` returns true. Those stay taken if
 * a later one is malformed.
 */
bool op_rows_decode_rest(struct op_cursor *columns, const struct op_pack *tables,
			 bool (*take)(void *context, const struct op_row_group *group),
			 void *context, struct op_row_vec *ret);

/* Finds the period that most samples have, so that only the exceptions need storing. */
struct op_period_vote {
	uint64_t unit, lead;
};

void op_period_vote(struct op_period_vote *vote, uint64_t samples, uint64_t period);

#endif
