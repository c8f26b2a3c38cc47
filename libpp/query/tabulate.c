#include "libpp/query/tabulate.h"

#include <errno.h>

#include "libpp/query/internal.h"
#include "libpp/query/stack.h"
#include "libpp/query/summer.h"
#include "libpp/query/sweep.h"
#include "libpp/query/trees.h"

/* The kinds of key in the sweep. */
enum key_kind { ROW_KEY, CALL_KEY, KEY_KINDS };

static uint32_t add_self(struct pp_summer *summer, uint32_t parent, enum pp_role role,
			 struct pp_subject ids)
{
	uint32_t row = pp_summer_row(summer, parent, role, ids);

	pp_summer_add(summer, row, PP_SUM_SELF);
	return row;
}

static uint32_t function_row(struct pp_summer *summer, uint32_t function)
{
	struct pp_recent none = { 0 };
	struct pp_recent *recent = function == PP_TRUNCATED ? &none : &summer->recent[function];

	if (recent->context_plus_one != summer->context + 1)
		*recent = (struct pp_recent){
			summer->context + 1,
			pp_summer_row(summer, OP_NONE, PP_ROLE_PLAIN,
				      pp_summer_subject(
					      summer, pp_function_image(summer->profile, function),
					      function))
		};
	return recent->row;
}

static void add_count(struct pp_summer *summer, uint32_t location)
{
	enum pp_shape shape = summer->table->options.shape;

	if (shape >= PP_SHAPE_SYMBOLS) {
		uint32_t row = function_row(summer, pp_profile_function(summer->profile, location));

		pp_summer_add(summer, row, PP_SUM_SELF);
		if (shape == PP_SHAPE_ADDRESSES) {
			struct pp_subject ids = summer->table->rows.items[row].ids;

			ids.location = location;
			add_self(summer, row, PP_ROLE_PLAIN, ids);
		}
		return;
	}
	struct pp_subject ids =
		pp_summer_subject(summer, pp_profile_image(summer->profile, location), OP_NONE);
	uint32_t parent = OP_NONE;

	if (shape == PP_SHAPE_GROUPS) {
		struct pp_subject group = ids;

		group.image = OP_NONE;
		parent = add_self(summer, OP_NONE, PP_ROLE_PLAIN, group);
	}
	add_self(summer, parent, PP_ROLE_PLAIN, ids);
}

/* A call graph shows a wait's callees, so there its time stays with the last of them. */
static void add_own(struct pp_summer *summer, const struct op_count *count)
{
	enum pp_shape shape = summer->table->options.shape;
	const struct pp_waiter *waiter =
		shape == PP_SHAPE_CALL_GRAPH ? NULL : pp_profile_waiter(summer->profile, count);

	if (waiter && waiter->call != OP_NONE && shape >= PP_SHAPE_SYMBOLS)
		summer->call = pp_function_name(summer->profile, waiter->call);
	add_count(summer, waiter ? waiter->own.location : count->location);
	summer->call = NULL;
}

static bool is_left_out(const struct pp_summer *summer, uint32_t function)
{
	const struct op_pack *pack = summer->profile->pack;

	if (!summer->profile->exclude_dependent || function == PP_TRUNCATED)
		return false;
	return pack->images.items[pp_function_image(summer->profile, function)].name !=
	       pack->contexts.items[summer->context].application;
}

static uint32_t find_call(struct pp_summer *summer, uint32_t caller, uint32_t callee)
{
	return op_table_id(&summer->calls, amount, { caller, callee, summer->column });
}

static uint64_t lane_of(void *context, const struct op_count *count)
{
	struct pp_summer *summer = context;
	struct pp_context_groups groups = summer->profile->contexts.items[count->context];

	if (!pp_summer_begin(summer, count->window, count->event, count->context,
			     pp_amount_of(count)))
		return PP_NO_LANE;
	return op_set_id(&summer->lanes, { groups.owner, groups.application, count->event,
					   summer->column, summer->run });
}

static void begin_lane(void *context, const struct op_count *count)
{
	struct pp_summer *summer = context;

	pp_summer_begin(summer, count->window, count->event, count->context, pp_amount_of(count));
	summer->lane++;
}

static uint32_t shown_row(struct pp_summer *summer, uint32_t any)
{
	uint32_t function = pp_mapped(&summer->profile->identity.functions, any);

	return is_left_out(summer, function) ? OP_NONE : function_row(summer, function);
}

/* `caller` may be NULL. */
static inline void enter_row(struct pp_summer *summer, struct pp_sweep *sweep, uint32_t row,
			     struct pp_known *caller)
{
	if (row == OP_NONE)
		return;
	pp_sweep_hold(sweep, row * KEY_KINDS + ROW_KEY);
	if (!caller || caller->row == OP_NONE ||
	    summer->table->options.shape != PP_SHAPE_CALL_GRAPH)
		return;
	if (caller->callee != row) {
		caller->callee = row;
		caller->call = find_call(summer, caller->row, row);
		sweep->is_stopped =
			!pp_table_has_room(summer->table, 2 * (uint64_t)summer->calls.count);
	}
	pp_sweep_hold(sweep, caller->call * KEY_KINDS + CALL_KEY);
}

/* Takes and gives a place in `known`. */
static uint32_t enter(void *context, struct pp_sweep *sweep, uint32_t location, uint32_t above)
{
	struct pp_summer *summer = context;
	const struct pp_profile *profile = summer->profile;
	bool is_cut = location == OP_STACK_CUT;
	uint32_t place = is_cut ? profile->pack->locations.count : location, count = 0;
	struct pp_known *caller = above == OP_NONE ? NULL : &summer->known[above];
	struct pp_known *own = &summer->known[place], outer;
	const struct pp_frame *frames =
		profile->inlined && !is_cut ? pp_frames_at(profile, location, &count) : NULL;

	if (own->lane != summer->lane) {
		uint32_t function = is_cut ? PP_TRUNCATED : pp_profile_function(profile, location);

		*own = (struct pp_known){ summer->lane, shown_row(summer, function), OP_NONE };
		/* Of rows that tie in every key the older comes first, and that is the inner. */
		for (uint32_t i = 1; i < count; i++)
			shown_row(summer, frames[i].function);
	}
	for (; count > 1; caller = &outer) {
		uint32_t row = shown_row(summer, frames[--count].function);

		enter_row(summer, sweep, row, caller);
		outer = (struct pp_known){ .row = row, .callee = OP_NONE };
	}
	enter_row(summer, sweep, own->row, caller);
	return place;
}

static void take(void *context, uint32_t key, struct pp_amount amount)
{
	struct pp_summer *summer = context;

	summer->amount = amount;
	if (key % KEY_KINDS == ROW_KEY)
		pp_summer_add(summer, key / KEY_KINDS, PP_SUM_TOTAL);
	else
		pp_amount_add(&summer->calls.items[key / KEY_KINDS].amount, amount);
}

/* Arcs have no periods, so each of their samples weighs what an average one does. */
static void add_arcs(struct pp_summer *summer)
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

		if (!pp_summer_begin(summer, arc->window, arc->event, arc->context, amount) ||
		    is_left_out(summer, caller))
			continue;
		uint32_t callee_row = function_row(summer, callee);
		uint32_t call = find_call(summer, function_row(summer, caller), callee_row);

		pp_amount_add(&summer->calls.items[call].amount, amount);
	}
}

/* Adds a row under `parent` that is about what row `like` is, or nothing. No index finds it. */
static uint32_t push_row(struct pp_table *table, uint32_t parent, enum pp_role role, uint32_t like)
{
	struct pp_row row = { .parent = parent,
			      .role = role,
			      .identity = like == OP_NONE ? PP_NO_SUBJECT :
							    table->rows.items[like].identity,
			      .ids = like == OP_NONE ? PP_NO_SUBJECT : table->rows.items[like].ids,
			      .profile = table->profile,
			      .depth = table->rows.items[parent].depth + 1 };

	return op_table_push(&table->rows.untyped, &row, sizeof(row));
}

/* `sides` has two for each function's row: its CALLERS and its CALLEES row, or 0. */
static void add_neighbour(struct pp_summer *summer, uint32_t *sides, uint32_t row,
			  enum pp_role side, enum pp_role role, uint32_t other)
{
	struct pp_table *table = summer->table;
	uint32_t *parent = &sides[2 * (size_t)row + (side == PP_ROLE_CALLEES)];

	if (!*parent)
		*parent = push_row(table, row, side, OP_NONE);
	pp_summer_add(summer, *parent, PP_SUM_SELF);
	/* With one column, no neighbour comes twice. */
	if (table->columns.count == 1)
		pp_summer_add(summer, push_row(table, *parent, role, other), PP_SUM_SELF);
	else
		add_self(summer, *parent, role, table->rows.items[other].ids);
}

static void nest_calls(struct pp_summer *summer)
{
	struct pp_table *table = summer->table;
	uint32_t function_rows = table->rows.count, other_cells = table->other_cells.count;
	OP_AUTO_FREE uint32_t *sides = op_calloc(function_rows, 2 * sizeof(*sides));

	op_table_reserve(&table->rows.untyped,
			 4 * function_rows + 2 * summer->calls.count /
						     OP_MAX((uint32_t)table->columns.count, 1),
			 sizeof(struct pp_row));
	summer->column = 0;
	summer->event = NULL;
	for (uint32_t row = 0; row < function_rows; row++) {
		summer->amount = pp_summer_sums(summer, row)->self;
		add_neighbour(summer, sides, row, PP_ROLE_CALLEES, PP_ROLE_SELF, row);
	}
	for (uint32_t i = 0; i < other_cells; i++) {
		struct pp_other_cell other = table->other_cells.items[i];

		summer->column = other.column;
		summer->amount = other.cell.now.self;
		add_neighbour(summer, sides, other.row, PP_ROLE_CALLEES, PP_ROLE_SELF, other.row);
	}
	op_for_each (call, &summer->calls) {
		summer->column = call->column;
		summer->amount = call->amount;
		add_neighbour(summer, sides, call->callee, PP_ROLE_CALLERS, PP_ROLE_PLAIN,
			      call->caller);
		add_neighbour(summer, sides, call->caller, PP_ROLE_CALLEES, PP_ROLE_PLAIN,
			      call->callee);
	}
}

/* All but the rows of a tree. */
static void add_profile(struct pp_summer *summer)
{
	const struct pp_profile *profile = summer->profile;
	const struct pp_identity *identity = summer->identity;
	struct pp_table *table = summer->table;
	enum pp_shape shape = table->options.shape;
	bool is_old = summer->is_old;

	summer->recent = op_calloc(identity->functions.count, sizeof(*summer->recent));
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
	op_for_each (count, &profile->pack->counts) {
		if (!pp_summer_begin(summer, count->window, count->event, count->context,
				     pp_amount_of(count)))
			continue;
		pp_summer_add_to_run(summer, OP_NONE, PP_SUM_SELF);
		if (shape < PP_SHAPE_TREE)
			add_own(summer, count);
	}
	if (shape == PP_SHAPE_CALL_GRAPH ||
	    (shape >= PP_SHAPE_SYMBOLS && shape < PP_SHAPE_TREE && table->options.inclusive)) {
		summer->known =
			op_calloc(profile->pack->locations.count + 1, sizeof(*summer->known));
		pp_sweep_run(profile->pack,
			     &(struct pp_sweeper){ lane_of, begin_lane, enter, take, summer });
	}
	if (shape == PP_SHAPE_CALL_GRAPH && !table->pairing && !table->is_too_large) {
		add_arcs(summer);
		nest_calls(summer);
	}
}

static void add_sides(struct pp_table *table)
{
	const struct pp_pairing *pairing = table->pairing;
	struct pp_summer sides[2] = { { table, table->profile, &table->profile->identity } };

	if (pairing) {
		sides[0].identity = &pairing->new_identity;
		sides[1] = (struct pp_summer){ table, pairing->old, &pairing->old_identity, true };
	}
	add_profile(&sides[0]);
	if (pairing)
		add_profile(&sides[1]);
	if (table->options.shape >= PP_SHAPE_TREE)
		pp_table_add_tree(table, sides);
	pp_summer_deinit(&sides[0]);
	pp_summer_deinit(&sides[1]);
}

static struct op_error *refuse(enum pp_shape shape)
{
	return op_error_new(
		E2BIG,
		"this %s has more than %d million rows, which is the most that a report may have; %s with --focus, since:, until: or image:",
		shape == PP_SHAPE_CALL_GRAPH ? "call graph" : "tree", PP_MAX_STACK_ROWS / 1000000,
		shape == PP_SHAPE_CALL_GRAPH ? "choose fewer stacks" :
					       "raise --threshold, or choose fewer stacks");
}

struct op_error *pp_table_create(const struct pp_profile *profile, const struct pp_pairing *pairing,
				 const struct pp_table_options *options, struct pp_table **ret)
{
	OP_AUTO(pp_table) *table = op_new(struct pp_table);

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
	add_sides(table);
	if (table->is_too_large)
		return refuse(options->shape);
	pp_table_order(table);
	*ret = op_steal(table);
	return NULL;
}
