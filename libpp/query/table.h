/*
 * A profile, or the difference of two, summed into rows: the flat reports, the call graph and the
 * trees. Rows nest, a parent's id is less than its children's, and each row has a cell in each of
 * the (new) profile's columns. A sample counts once in a cell, however often it recurses.
 */
#ifndef PP_QUERY_TABLE_H
#define PP_QUERY_TABLE_H

#include "libpp/query/pairing.h"
#include "libpp/query/states.h"

enum pp_shape {
	PP_SHAPE_GROUPS, /* groups, and under each its images */
	PP_SHAPE_IMAGES, /* a row for each group and image */
	PP_SHAPE_SYMBOLS, /* a row for each group and function */
	PP_SHAPE_ADDRESSES, /* those, and under each its locations */
	/* Those, and under each a CALLERS and a CALLEES row, and under these the functions. */
	PP_SHAPE_CALL_GRAPH,
	PP_SHAPE_TREE, /* applications, and under each its stacks from the root */
	PP_SHAPE_CALLERS_TREE, /* sampled functions, and under each its callers, and theirs */
};

enum pp_role {
	PP_ROLE_PLAIN,
	PP_ROLE_CALLERS, /* the sum of its children, and no function */
	PP_ROLE_CALLEES, /* the same */
	PP_ROLE_SELF, /* among the callees: the function's own samples */
};

enum pp_sort_key {
	PP_SORT_SAMPLE,
	PP_SORT_IMAGE,
	PP_SORT_APPLICATION,
	PP_SORT_SYMBOL,
	PP_SORT_DEBUG,
	PP_SORT_VMA,
	PP_SORT_KEY_COUNT
};

struct pp_table_options {
	enum pp_shape shape;
	/* Fill in totals, with a row for each function on a stack, and sort by them. */
	bool inclusive;
	bool by_application; /* split each group by application */
	bool global_percent; /* nested rows are shares of everything, and not of their parents */
	double threshold; /* rows below this percentage in every column are not shown */
	enum pp_sort_key sort[PP_SORT_KEY_COUNT]; /* the keys left out break ties, in order */
	size_t sort_count;
	bool reverse;
	bool by_change; /* in a difference, PP_SORT_SAMPLE ranks by the size of the change */
	uint32_t top; /* show only so many of the largest rows (in a tree, at any depth); or 0 */
};

enum pp_sum { PP_SUM_SELF, PP_SUM_TOTAL };

struct pp_sums {
	struct pp_amount self;
	/* With what it called: in trees, call graphs and with `inclusive`. */
	struct pp_amount total;
};

static inline struct pp_amount pp_sums_get(struct pp_sums sums, enum pp_sum sum)
{
	return sum == PP_SUM_TOTAL ? sums.total : sums.self;
}

struct pp_cell {
	struct pp_sums now, old;
};

/* Each is OP_NONE where a row is not about one. `function` may be PP_TRUNCATED. */
struct pp_subject {
	uint32_t group, application, image, function, location;
};

struct pp_row {
	uint32_t parent; /* or OP_NONE */
	uint32_t role;
	struct pp_subject identity;

	struct pp_subject ids; /* in `profile`; of the first, where several were summed */
	const struct pp_profile *profile; /* the new one, unless only the old one has the row */
	uint32_t depth;
	uint32_t first_child, child_count; /* in the table's `children`: those that are shown */
	bool is_climbed; /* used while summing */
	struct pp_sums first; /* the new side of column 0; use pp_table_cell() */
};

struct pp_other_cell {
	uint32_t row, column;

	struct pp_cell cell;
};

/* One run's part of a cell, on a side that has several. The row OP_NONE is the whole. */
struct pp_run_cell {
	uint32_t row, column, run, is_old;

	uint64_t periods[2]; /* by enum pp_sum */
};

struct pp_table {
	const struct pp_profile *profile;
	const struct pp_pairing *pairing; /* or NULL */
	struct pp_table_options options;
	struct op_u32_vec columns; /* those that are shown */
	OP_VEC(struct pp_cell) wholes; /* by column */
	OP_TABLE(struct pp_row) rows;
	OP_TABLE(struct pp_other_cell) other_cells; /* all the rest, where it is not empty */
	OP_TABLE(struct pp_run_cell) run_cells;
	struct pp_state_table states; /* where waits are shown; see pp_table_states() */
	struct op_u32_vec order; /* the rows that are shown, each followed by its descendants */
	struct op_u32_vec beyond_top; /* those that `top` left out, but for their descendants */
	bool is_pruned; /* some rows of a tree that would not be shown were never made */
	bool is_too_large; /* used while summing */
	struct op_u32_vec children; /* in order */
};

/* Of a call graph or a tree. A row takes about 130 bytes. */
#define PP_MAX_STACK_ROWS 10000000

void pp_table_destroy(struct pp_table *table);
OP_DEFINE_AUTO(pp_table)

/* Whether so many more rows may be made. If not, the table is given up. */
bool pp_table_has_room(struct pp_table *table, uint64_t rows);

struct pp_cell pp_table_cell(const struct pp_table *table, uint32_t row, uint32_t column);

struct pp_cell_id {
	uint32_t row, column;
};

struct pp_cell_ids OP_VEC_BODY(struct pp_cell_id);

/* Appends the shown cells that are not empty: column by column, each in the order of the rows. */
void pp_table_list_cells(const struct pp_table *table, struct pp_cell_ids *ret);

struct pp_shares {
	struct pp_share now, old;
};

/* What a report shows of a row: its own samples, or in a tree its total, and of what. */
struct pp_shares pp_table_shares(const struct pp_table *table, uint32_t row, uint32_t column);
/* Its total, of everything. */
struct pp_shares pp_table_total_shares(const struct pp_table *table, uint32_t row, uint32_t column);

/* The sum that a row is ranked and compared by. */
enum pp_sum pp_table_sum(const struct pp_table *table, uint32_t row);

/* What its threads were doing: on the new side, unless it is gone. Zero unless waits are shown. */
struct pp_states pp_table_states(const struct pp_table *table, uint32_t row);

/* These two are for a difference. */
struct pp_change pp_table_change(const struct pp_table *table, uint32_t row, uint32_t column,
				 enum pp_sum sum);
/* Whether the share that the row is ranked by has changed by more than noise. */
bool pp_table_share_has_changed(const struct pp_table *table, uint32_t row, uint32_t column);

/* What a row is about, as raw bytes; "" where it is about no such thing. */
struct pp_description {
	struct pp_label group, application, image;
	const char *symbol;
	const struct pp_function *function; /* or NULL */
	const char *file; /* or NULL */
	uint32_t line;
	uint64_t vma;
	bool image_is_group; /* the image is listed as itself, or is the application's own file */
};

struct pp_description pp_table_describe(const struct pp_table *table, uint32_t id);
/* For one who walks `order`, and is at this place: has the rows ahead brought into the cache. */
void pp_table_prefetch(const struct pp_table *table, size_t place);

#endif
