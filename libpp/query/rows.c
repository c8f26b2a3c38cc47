/* Reads a table's rows: what each shows, and which are shown. */
#include "libpp/query/internal.h"
#include "libpp/query/stack.h"
#include "libpp/query/table.h"

struct pp_cell pp_table_cell(const struct pp_table *table, uint32_t row, uint32_t column)
{
	uint32_t id = column || table->pairing ? op_table_find(&table->other_cells, cell,
							       { .row = row, .column = column }) :
						 OP_NONE;
	struct pp_cell cell =
		id == OP_NONE ? (struct pp_cell){ 0 } : table->other_cells.items[id].cell;

	if (!column)
		cell.now = table->rows.items[row].first;
	return cell;
}

static int compare_cell_ids(const void *left, const void *right, void *ranks)
{
	const struct pp_cell_id *a = left, *b = right;
	const uint32_t *rank = ranks;

	return OP_COMPARE(a->column, b->column) ?: OP_COMPARE(rank[a->row], rank[b->row]);
}

static bool is_empty(struct pp_cell cell)
{
	return !(cell.now.self.samples | cell.now.total.samples | cell.old.self.samples |
		 cell.old.total.samples);
}

void pp_table_list_cells(const struct pp_table *table, struct pp_cell_ids *ret)
{
	OP_AUTO_FREE uint32_t *ranks = op_calloc(table->rows.count, sizeof(*ranks));
	uint32_t rank = 0;

	op_for_each (row, &table->order) {
		ranks[*row] = ++rank;
		if (!is_empty(pp_table_cell(table, *row, 0)))
			op_vec_push(ret, { *row, 0 });
	}
	size_t first = ret->count;

	op_for_each (other, &table->other_cells)
		if (other->column && ranks[other->row] && !is_empty(other->cell))
			op_vec_push(ret, { other->row, other->column });
	if (ret->count > first)
		qsort_r(ret->items + first, ret->count - first, sizeof(*ret->items),
			compare_cell_ids, ranks);
}

struct pp_shares pp_table_total_shares(const struct pp_table *table, uint32_t row, uint32_t column)
{
	struct pp_cell cell = pp_table_cell(table, row, column);
	struct pp_cell whole = table->wholes.items[column];

	return (struct pp_shares){ { cell.now.total, whole.now.self },
				   { cell.old.total, whole.old.self } };
}

struct pp_shares pp_table_shares(const struct pp_table *table, uint32_t row, uint32_t column)
{
	if (table->options.shape >= PP_SHAPE_TREE)
		return pp_table_total_shares(table, row, column);
	uint32_t parent = table->rows.items[row].parent;
	struct pp_cell cell = pp_table_cell(table, row, column);
	struct pp_cell whole = parent == OP_NONE || table->options.global_percent ?
				       table->wholes.items[column] :
				       pp_table_cell(table, parent, column);

	return (struct pp_shares){ { cell.now.self, whole.now.self },
				   { cell.old.self, whole.old.self } };
}

enum pp_sum pp_table_sum(const struct pp_table *table, uint32_t row)
{
	return table->options.shape >= PP_SHAPE_TREE ||
			       (table->options.shape >= PP_SHAPE_SYMBOLS &&
				pp_table_ranks_by_total(table, &table->rows.items[row])) ?
		       PP_SUM_TOTAL :
		       PP_SUM_SELF;
}

struct pp_states pp_table_states(const struct pp_table *table, uint32_t row)
{
	struct pp_states own = pp_state_table_get(&table->states, row, PP_SUM_SELF);
	struct pp_states all = pp_state_table_get(&table->states, row, PP_SUM_TOTAL);

	if (!pp_states_total(&all))
		return own;
	all.call = own.call;
	all.call_ns = own.call_ns;
	return all;
}

/* By run; NULL for a side of one run. */
static uint64_t *run_periods(const struct pp_table *table, struct pp_cell_id at, bool is_old,
			     enum pp_sum sum)
{
	size_t count = (is_old ? table->pairing->old : table->profile)->runs.count;
	uint64_t *periods = count > 1 ? op_calloc(count, sizeof(*periods)) : NULL;

	for (uint32_t run = 0; periods && run < count; run++) {
		uint32_t id = op_table_find(&table->run_cells, periods,
					    { at.row, at.column, run, is_old, { 0, 0 } });

		periods[run] = id == OP_NONE ? 0 : table->run_cells.items[id].periods[sum];
	}
	return periods;
}

struct pp_change pp_table_change(const struct pp_table *table, uint32_t row, uint32_t column,
				 enum pp_sum sum)
{
	struct pp_cell_id at = { row, column };
	struct pp_cell cell = pp_table_cell(table, row, column);
	OP_AUTO_FREE uint64_t *old = run_periods(table, at, true, sum);
	OP_AUTO_FREE uint64_t *now = run_periods(table, at, false, sum);

	return pp_change_of(&table->pairing->scales[column],
			    (struct pp_observed){ pp_sums_get(cell.old, sum), old },
			    (struct pp_observed){ pp_sums_get(cell.now, sum), now });
}

static struct pp_spread spread_shares(const struct pp_table *table, struct pp_cell_id at,
				      bool is_old, struct pp_share share)
{
	enum pp_sum sum = pp_table_sum(table, at.row);
	struct pp_cell_id whole_at = { sum == PP_SUM_TOTAL || table->options.global_percent ?
					       OP_NONE :
					       table->rows.items[at.row].parent,
				       at.column };
	OP_AUTO_FREE uint64_t *parts = run_periods(table, at, is_old, sum);
	OP_AUTO_FREE uint64_t *wholes = run_periods(table, whole_at, is_old, PP_SUM_SELF);
	size_t count = (is_old ? table->pairing->old : table->profile)->runs.count;
	struct pp_spread spread = { 0 };

	if (!parts)
		pp_spread_add(&spread, pp_percent(share.part, share.whole));
	for (size_t run = 0; parts && run < count; run++)
		if (wholes[run])
			pp_spread_add(&spread, 100.0 * (double)parts[run] / (double)wholes[run]);
	return spread;
}

bool pp_table_share_has_changed(const struct pp_table *table, uint32_t row, uint32_t column)
{
	struct pp_cell_id at = { row, column };
	struct pp_shares shares = pp_table_sum(table, row) == PP_SUM_TOTAL ?
					  pp_table_total_shares(table, row, column) :
					  pp_table_shares(table, row, column);
	bool differs = table->pairing->scales[column].is_exact ?
			       pp_percent(shares.old.part, shares.old.whole) !=
				       pp_percent(shares.now.part, shares.now.whole) :
			       pp_change_is_significant(shares.old, shares.now);

	return differs &&
	       pp_spread_sigmas(spread_shares(table, at, true, shares.old),
				spread_shares(table, at, false, shares.now)) > PP_ROW_SIGMAS;
}

static void describe_code(const struct pp_table *table, const struct pp_row *row,
			  struct pp_description *ret)
{
	const struct pp_names *names = row->profile->names;

	ret->symbol = pp_function_name(row->profile, row->ids.function);
	if (row->ids.function == PP_TRUNCATED)
		return;
	ret->function = &names->functions.items[row->ids.function];
	ret->file = ret->function->file;
	ret->line = ret->function->line;
	ret->vma = ret->function->vma;
	if (table->pairing && ret->function->kind == PP_FUNCTION_UNNAMED &&
	    row->profile->pack->images.items[row->ids.image].kind == OP_IMAGE_ANON)
		ret->symbol = ret->image.full;
	if (row->ids.location != OP_NONE) {
		const struct pp_place *place = &names->places.items[row->ids.location];

		ret->file = names->frames.items[place->first_frame].file;
		ret->line = names->frames.items[place->first_frame].line;
		ret->vma = place->vma;
	}
}

struct pp_label pp_table_image_label(const struct pp_table *table, const struct pp_profile *profile,
				     uint32_t image)
{
	return table->pairing ? profile->images.items[image].plain :
				profile->images.items[image].label;
}

struct pp_description pp_table_describe(const struct pp_table *table, uint32_t id)
{
	const struct pp_row *row = &table->rows.items[id];
	const struct pp_profile *profile = row->profile;
	struct pp_label none = { "", "" };
	struct pp_description about = { .group = none,
					.application = none,
					.image = none,
					.symbol = "",
					.image_is_group = true };

	if (row->ids.application != OP_NONE)
		about.application = profile->groups.items[row->ids.application].label;
	if (row->ids.image != OP_NONE)
		about.image = pp_table_image_label(table, profile, row->ids.image);
	if (row->ids.group != OP_NONE) {
		const struct pp_group *group = &profile->groups.items[row->ids.group];

		about.group = group->name ? group->label :
					    pp_table_image_label(table, profile, group->image);
		about.image_is_group = !group->name || row->ids.image == OP_NONE ||
				       (group->is_path && group->name == about.image.full);
	}
	if (row->ids.function != OP_NONE)
		describe_code(table, row, &about);
	return about;
}

void pp_table_prefetch(const struct pp_table *table, size_t place)
{
	const size_t step = 8;
	const uint32_t *ahead = table->order.items + place;

	if (place + 3 * step >= table->order.count)
		return;
	for (size_t byte = 0; byte < sizeof(struct pp_row) + 63; byte += 64)
		__builtin_prefetch((const char *)&table->rows.items[ahead[3 * step]] +
				   OP_MIN(byte, sizeof(struct pp_row) - 1));

	const struct pp_row *far = &table->rows.items[ahead[2 * step]];
	const struct pp_row *near = &table->rows.items[ahead[step]];

	if (far->ids.function < PP_TRUNCATED) {
		const struct pp_function *function =
			&far->profile->names->functions.items[far->ids.function];

		__builtin_prefetch(&function->name);
		__builtin_prefetch(&function->kind);
	}
	if (near->ids.function < PP_TRUNCATED)
		__builtin_prefetch(pp_function_name(near->profile, near->ids.function));
}

static bool reaches(struct pp_shares shares, double threshold)
{
	return pp_percent(shares.now.part, shares.now.whole) >= threshold ||
	       pp_percent(shares.old.part, shares.old.whole) >= threshold;
}

bool pp_table_ranks_by_total(const struct pp_table *table, const struct pp_row *row)
{
	return table->options.inclusive && row->parent == OP_NONE;
}

bool pp_table_is_shown(const struct pp_table *table, uint32_t id)
{
	const struct pp_row *row = &table->rows.items[id];
	const bool *hidden = row->profile->hidden_functions;
	enum pp_shape shape = table->options.shape;

	if (row->parent == OP_NONE && shape < PP_SHAPE_TREE && hidden &&
	    (row->ids.function >= PP_TRUNCATED || hidden[row->ids.function]))
		return false;
	/* Processes may have been read from the load, which has no images. */
	if (row->parent != OP_NONE && shape == PP_SHAPE_GROUPS &&
	    row->profile->grouping == PP_BY_PROCESS)
		return false;
	if (table->options.threshold <= 0 || row->role != PP_ROLE_PLAIN)
		return true;
	op_for_each (column, &table->columns)
		if (reaches(pp_table_ranks_by_total(table, row) ?
				    pp_table_total_shares(table, id, *column) :
				    pp_table_shares(table, id, *column),
			    table->options.threshold))
			return true;
	return false;
}
