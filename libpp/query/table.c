/* Sums counts into a table's rows. */
#include "libpp/query/table.h"
#include "libpp/query/internal.h"
#include "libpp/query/stack.h"

#define ROUNDING_ERROR 1e-6

static const struct pp_subject nothing = { OP_NONE, OP_NONE, OP_NONE, OP_NONE, OP_NONE };

struct call {
	uint32_t caller, callee, column; /* rows */

	uint32_t stamp;
	struct pp_amount amount;
};

/* The row that a function had last, and in which context. */
struct recent {
	uint32_t context_plus_one, row;
};

/* Adds one profile to a table. */
struct summer {
	struct pp_table *table;
	const struct pp_profile *profile;
	const struct pp_identity *identity;
	bool is_old;
	struct recent *recent; /* by function */
	OP_TABLE(struct call) calls;
	/* What is being added. */
	uint32_t context, column, run, stamp;
	const struct op_event_info *event; /* if the table keeps its state; else NULL */
	const char *call; /* that it waited in, or NULL */
	struct pp_amount amount;
};

static uint32_t mapped(const struct op_u32_vec *identities, uint32_t id)
{
	return id < identities->count ? identities->items[id] : id;
}

static uint32_t find_row(struct summer *summer, uint32_t parent, enum pp_role role,
			 struct pp_subject ids)
{
	const struct pp_identity *identity = summer->identity;
	struct pp_table *table = summer->table;
	struct pp_row key;

	/* Most rows are there already, so the rest of this large one is filled in only if not. */
	key.parent = parent;
	key.role = role;
	key.identity =
		(struct pp_subject){ mapped(&identity->groups, ids.group),
				     mapped(&identity->groups, ids.application),
				     mapped(&identity->images, ids.image),
				     mapped(&identity->functions, ids.function), ids.location };
	uint32_t id = op_table_lookup(&table->rows.untyped, &key, sizeof(key),
				      offsetof(struct pp_row, ids));

	if (id != OP_NONE)
		return id;
	return op_table_id(
		&table->rows, ids,
		{ .parent = parent,
		  .role = role,
		  .identity = key.identity,
		  .ids = ids,
		  .profile = summer->profile,
		  .depth = parent == OP_NONE ? 0 : table->rows.items[parent].depth + 1 });
}

static struct pp_sums *sums_of(struct summer *summer, uint32_t row)
{
	struct pp_table *table = summer->table;

	if (!summer->column && !summer->is_old)
		return &table->rows.items[row].first;
	struct pp_cell *cell =
		&op_table_row(&table->other_cells, cell, { .row = row, .column = summer->column })
			 ->cell;

	return summer->is_old ? &cell->old : &cell->now;
}

static void add_to_run(struct summer *summer, uint32_t row, enum pp_sum sum)
{
	if (summer->table->pairing && summer->profile->runs.count > 1)
		op_table_row(&summer->table->run_cells, periods,
			     { row, summer->column, summer->run, summer->is_old, { 0, 0 } })
			->periods[sum] += summer->amount.period;
}

static void add_to(struct summer *summer, uint32_t row, enum pp_sum sum)
{
	struct pp_sums *sums = sums_of(summer, row);

	pp_amount_add(sum == PP_SUM_TOTAL ? &sums->total : &sums->self, summer->amount);
	add_to_run(summer, row, sum);
	if (summer->event && summer->table->rows.items[row].profile == summer->profile)
		pp_state_table_add(&summer->table->states, row, sum, pp_state_of(summer->event),
				   summer->call, summer->amount.period);
}

static uint32_t add_self(struct summer *summer, uint32_t parent, enum pp_role role,
			 struct pp_subject ids)
{
	uint32_t row = find_row(summer, parent, role, ids);

	add_to(summer, row, PP_SUM_SELF);
	return row;
}

/* False if the table leaves the event out. */
static bool begin(struct summer *summer, uint32_t window, uint32_t event, uint32_t context,
		  struct pp_amount amount)
{
	summer->run = pp_profile_run(summer->profile, window);
	summer->context = context;
	summer->column = mapped(&summer->identity->columns,
				pp_profile_column(summer->profile, event, context));
	summer->amount = amount;
	summer->event = summer->profile->waits.are_shown &&
					summer->profile->waits.leaders.items[event] != OP_NONE ?
				&summer->profile->pack->events.items[event] :
				NULL;
	summer->stamp++;
	return summer->column != OP_NONE;
}

static struct pp_subject subject_of(const struct summer *summer, uint32_t image, uint32_t function)
{
	struct pp_subject ids = nothing;

	ids.group = pp_profile_group(summer->profile, summer->context, image);
	if (summer->table->options.by_application)
		ids.application = summer->profile->contexts.items[summer->context].application;
	if (image == OP_NONE && summer->profile->grouping == PP_BY_IMAGE)
		ids.group = OP_NONE;
	ids.image = image;
	ids.function = function;
	return ids;
}

static uint32_t function_row(struct summer *summer, uint32_t function)
{
	struct recent none = { 0 };
	struct recent *recent = function == PP_TRUNCATED ? &none : &summer->recent[function];

	if (recent->context_plus_one != summer->context + 1)
		*recent = (struct recent){
			summer->context + 1,
			find_row(summer, OP_NONE, PP_ROLE_PLAIN,
				 subject_of(summer, pp_function_image(summer->profile, function),
					    function))
		};
	return recent->row;
}

static void add_count(struct summer *summer, uint32_t location)
{
	enum pp_shape shape = summer->table->options.shape;

	if (shape >= PP_SHAPE_SYMBOLS) {
		uint32_t row = function_row(summer, pp_profile_function(summer->profile, location));

		add_to(summer, row, PP_SUM_SELF);
		if (shape == PP_SHAPE_ADDRESSES) {
			struct pp_subject ids = summer->table->rows.items[row].ids;

			ids.location = location;
			add_self(summer, row, PP_ROLE_PLAIN, ids);
		}
		return;
	}
	struct pp_subject ids =
		subject_of(summer, pp_profile_image(summer->profile, location), OP_NONE);
	uint32_t parent = OP_NONE;

	if (shape == PP_SHAPE_GROUPS) {
		struct pp_subject group = ids;

		group.image = OP_NONE;
		parent = add_self(summer, OP_NONE, PP_ROLE_PLAIN, group);
	}
	add_self(summer, parent, PP_ROLE_PLAIN, ids);
}

/* A call graph shows a wait's callees, so there its time stays with the last of them. */
static void add_own(struct summer *summer, const struct op_count *count)
{
	enum pp_shape shape = summer->table->options.shape;
	const struct pp_waiter *waiter =
		shape == PP_SHAPE_CALL_GRAPH ? NULL : pp_profile_waiter(summer->profile, count);

	if (waiter && waiter->call != OP_NONE && shape >= PP_SHAPE_SYMBOLS)
		summer->call = pp_function_name(summer->profile, waiter->call);
	add_count(summer, waiter ? waiter->own.location : count->location);
	summer->call = NULL;
}

static bool is_left_out(const struct summer *summer, uint32_t function)
{
	const struct op_pack *pack = summer->profile->pack;

	if (!summer->profile->exclude_dependent || function == PP_TRUNCATED)
		return false;
	return pack->images.items[pp_function_image(summer->profile, function)].name !=
	       pack->contexts.items[summer->context].application;
}

static void add_call(struct summer *summer, uint32_t caller, uint32_t callee)
{
	struct call *call =
		op_table_row(&summer->calls, stamp,
			     { .caller = caller, .callee = callee, .column = summer->column });

	if (call->stamp != summer->stamp)
		pp_amount_add(&call->amount, summer->amount);
	call->stamp = summer->stamp;
}

static void add_totals(struct summer *summer, const struct op_u32_vec *functions)
{
	struct pp_table *table = summer->table;
	uint32_t callee = OP_NONE;

	op_for_each (function, functions) {
		uint32_t row =
			is_left_out(summer, *function) ? OP_NONE : function_row(summer, *function);

		if (row != OP_NONE && table->rows.items[row].stamp != summer->stamp) {
			table->rows.items[row].stamp = summer->stamp;
			add_to(summer, row, PP_SUM_TOTAL);
		}
		if (table->options.shape == PP_SHAPE_CALL_GRAPH && row != OP_NONE &&
		    callee != OP_NONE)
			add_call(summer, row, callee);
		callee = row;
	}
}

/* Adds to the total of the row for `function` under `parent`, and returns that row. */
static uint32_t add_twig(struct summer *summer, uint32_t parent, uint32_t function,
			 bool was_sampled)
{
	struct pp_subject ids = nothing;

	ids.function = function;
	ids.image = pp_function_image(summer->profile, function);
	if (parent != OP_NONE && summer->table->options.shape == PP_SHAPE_TREE) {
		ids.group = summer->table->rows.items[parent].ids.group;
		ids.application = summer->table->rows.items[parent].ids.application;
	}
	uint32_t row = find_row(summer, parent, PP_ROLE_PLAIN, ids);

	add_to(summer, row, PP_SUM_TOTAL);
	if (was_sampled)
		add_to(summer, row, PP_SUM_SELF);
	return row;
}

/* Most of a tree is twigs below the threshold, so they are not made; but a difference needs all. */
static double pruning_threshold(const struct pp_table *table)
{
	return table->pairing ? 0 : table->options.threshold;
}

/* For each node of the paths, no less than the percentage that any of its rows will have. */
static double *bound_shares(const struct summer *summer, const struct pp_paths *paths)
{
	const struct pp_profile *profile = summer->profile;
	OP_AUTO_FREE double *sums = op_calloc(paths->nodes.count, sizeof(*sums));

	op_for_each (path, &paths->paths)
		sums[path->node] += pp_percent(
			path->amount,
			profile->columns
				.items[pp_profile_column(profile, path->event, path->context)]
				.total);
	for (uint32_t node = paths->nodes.count; node--;)
		if (paths->nodes.items[node].parent != OP_NONE)
			sums[paths->nodes.items[node].parent] += sums[node];
	return op_steal(sums);
}

static void add_tree(struct summer *summer, const struct pp_paths *paths)
{
	OP_AUTO_FREE double *bounds = bound_shares(summer, paths);
	OP_AUTO_FREE struct op_u32_vec functions = { 0 };
	double least = pruning_threshold(summer->table) * (1 - ROUNDING_ERROR);

	op_for_each (path, &paths->paths) {
		uint32_t node = path->node, row = OP_NONE;

		if (!begin(summer, path->window, path->event, path->context, path->amount))
			continue;
		while (node != OP_NONE && bounds[node] < least)
			node = paths->nodes.items[node].parent;
		summer->table->is_pruned |= node != path->node;
		if (summer->profile->grouping != PP_BY_IMAGE) {
			row = find_row(summer, OP_NONE, PP_ROLE_PLAIN,
				       subject_of(summer, OP_NONE, OP_NONE));
			add_to(summer, row, PP_SUM_TOTAL);
		}
		pp_paths_functions(paths, node, &functions);
		for (size_t i = functions.count; i--;)
			row = add_twig(summer, row, functions.items[i], !i && node == path->node);
	}
}

/* One level at a time, so that each row is whole before it is judged worth going on from. */
static void add_callers_tree(struct summer *summer, const struct pp_paths *paths)
{
	struct climb {
		uint32_t path, node, row;
	};
	struct pp_table *table = summer->table;
	OP_AUTO_VEC(struct climb) climbs = { 0 };

	for (uint32_t id = 0; id < paths->paths.count; id++)
		op_vec_push(&climbs, { id, paths->paths.items[id].node, OP_NONE });
	while (climbs.count) {
		uint32_t first_row = table->rows.count;
		size_t kept = 0;

		op_for_each (climb, &climbs) {
			const struct pp_path *path = &paths->paths.items[climb->path];
			const struct pp_path_node *node = &paths->nodes.items[climb->node];

			if (!begin(summer, path->window, path->event, path->context, path->amount))
				continue;
			uint32_t row =
				add_twig(summer, climb->row, node->function, climb->row == OP_NONE);

			if (node->parent != OP_NONE)
				climbs.items[kept++] =
					(struct climb){ climb->path, node->parent, row };
		}
		climbs.count = kept;
		if (pruning_threshold(table) <= 0)
			continue;
		for (uint32_t row = first_row; row < table->rows.count; row++)
			table->rows.items[row].stamp = pp_table_is_shown(table, row);
		kept = 0;
		op_for_each (climb, &climbs)
			if (table->rows.items[climb->row].stamp)
				climbs.items[kept++] = *climb;
		climbs.count = kept;
	}
}

static void add_paths(struct summer *summer)
{
	OP_AUTO(pp_paths) *paths = pp_paths_create(summer->profile);
	OP_AUTO_FREE struct op_u32_vec functions = { 0 };

	if (summer->table->options.shape >= PP_SHAPE_TREE) {
		(summer->table->options.shape == PP_SHAPE_TREE ? add_tree :
								 add_callers_tree)(summer, paths);
		return;
	}
	op_for_each (path, &paths->paths)
		if (begin(summer, path->window, path->event, path->context, path->amount)) {
			pp_paths_functions(paths, path->node, &functions);
			add_totals(summer, &functions);
		}
}

/* Arcs have no periods, so each of their samples weighs what an average one does. */
static void add_arcs(struct summer *summer)
{
	const struct pp_profile *profile = summer->profile;

	op_for_each (arc, &profile->pack->arcs) {
		uint32_t column = pp_profile_column(profile, arc->event, arc->context);
		uint32_t caller = pp_profile_function(profile, arc->caller);
		uint32_t callee = pp_profile_function(profile, arc->callee);

		if (column == OP_NONE)
			continue;
		struct pp_amount total = profile->columns.items[column].total;
		struct pp_amount amount = {
			arc->samples, arc->samples * OP_MAX(total.period / total.samples, 1)
		};

		if (begin(summer, arc->window, arc->event, arc->context, amount) &&
		    !is_left_out(summer, caller))
			add_call(summer, function_row(summer, caller),
				 function_row(summer, callee));
	}
}

static void add_neighbour(struct summer *summer, uint32_t row, enum pp_role side, enum pp_role role,
			  uint32_t other)
{
	struct pp_subject ids = summer->table->rows.items[other].ids;

	add_self(summer, add_self(summer, row, side, nothing), role, ids);
}

static void nest_calls(struct summer *summer)
{
	struct pp_table *table = summer->table;
	uint32_t function_rows = table->rows.count, other_cells = table->other_cells.count;

	summer->column = 0;
	summer->event = NULL;
	for (uint32_t row = 0; row < function_rows; row++) {
		summer->amount = sums_of(summer, row)->self;
		add_neighbour(summer, row, PP_ROLE_CALLEES, PP_ROLE_SELF, row);
	}
	for (uint32_t i = 0; i < other_cells; i++) {
		struct pp_other_cell other = table->other_cells.items[i];

		summer->column = other.column;
		summer->amount = other.cell.now.self;
		add_neighbour(summer, other.row, PP_ROLE_CALLEES, PP_ROLE_SELF, other.row);
	}
	op_for_each (call, &summer->calls) {
		summer->column = call->column;
		summer->amount = call->amount;
		add_neighbour(summer, call->callee, PP_ROLE_CALLERS, PP_ROLE_PLAIN, call->caller);
		add_neighbour(summer, call->caller, PP_ROLE_CALLEES, PP_ROLE_PLAIN, call->callee);
	}
}

static void add_profile(struct pp_table *table, const struct pp_profile *profile,
			const struct pp_identity *identity, bool is_old)
{
	enum pp_shape shape = table->options.shape;
	OP_AUTO_FREE struct recent *recent = op_calloc(identity->functions.count, sizeof(*recent));
	struct summer summer = { .table = table,
				 .profile = profile,
				 .identity = identity,
				 .is_old = is_old,
				 .recent = recent };

	for (uint32_t id = 0; id < profile->columns.count; id++) {
		uint32_t column = identity->columns.items[id];
		struct pp_amount total = profile->columns.items[id].total;

		if (column == OP_NONE)
			continue;
		*(is_old ? &table->wholes.items[column].old : &table->wholes.items[column].now) =
			(struct pp_sums){ total, total };
		if (!is_old)
			op_vec_push(&table->columns, column);
	}
	op_for_each (row, &table->rows)
		row->stamp = 0;
	op_for_each (count, &profile->pack->counts) {
		if (!begin(&summer, count->window, count->event, count->context,
			   pp_amount_of(count)))
			continue;
		add_to_run(&summer, OP_NONE, PP_SUM_SELF);
		if (shape < PP_SHAPE_TREE)
			add_own(&summer, count);
	}
	if (shape >= PP_SHAPE_CALL_GRAPH || (shape >= PP_SHAPE_SYMBOLS && table->options.inclusive))
		add_paths(&summer);
	if (shape == PP_SHAPE_CALL_GRAPH && !table->pairing) {
		add_arcs(&summer);
		nest_calls(&summer);
	}
	op_table_deinit(&summer.calls);
}

struct pp_table *pp_table_create(const struct pp_profile *profile, const struct pp_pairing *pairing,
				 const struct pp_table_options *options)
{
	struct pp_table *table = op_new(struct pp_table);

	table->profile = profile;
	table->pairing = pairing;
	table->options = *options;
	for (uint32_t id = 0; id < profile->columns.count; id++)
		op_vec_push(&table->wholes, { 0 });
	/* Most functions have one row, and growing a table moves and hashes all of its rows. */
	if (options->shape == PP_SHAPE_SYMBOLS) {
		uint32_t expected = OP_MIN(profile->pack->counts.count,
					   2 * (uint32_t)profile->identity.functions.count);

		op_table_expect(&table->rows, expected);
		op_table_reserve(&table->rows.untyped, expected, sizeof(struct pp_row));
	}
	add_profile(table, profile, pairing ? &pairing->new_identity : &profile->identity, false);
	if (pairing)
		add_profile(table, pairing->old, &pairing->old_identity, true);
	pp_table_order(table);
	return table;
}

void pp_table_destroy(struct pp_table *table)
{
	if (!table)
		return;
	op_vec_deinit(&table->columns);
	op_vec_deinit(&table->wholes);
	op_table_deinit(&table->rows);
	op_table_deinit(&table->other_cells);
	op_table_deinit(&table->run_cells);
	pp_state_table_deinit(&table->states);
	op_vec_deinit(&table->beyond_top);
	op_vec_deinit(&table->order);
	op_vec_deinit(&table->children);
	free(table);
}
