#include "libpp/query/trees.h"

#include "libpp/query/internal.h"
#include "libpp/query/stack.h"

#define ROUNDING_ERROR 1e-6

/* Adds to the total of the row for a function under `parent`, and returns that row. */
static uint32_t add_frame(struct pp_summer *summer, uint32_t parent, uint32_t identity,
			  bool was_sampled)
{
	uint32_t function = identity < summer->functions.count ? summer->functions.items[identity] :
								 PP_TRUNCATED;
	struct pp_subject ids = PP_NO_SUBJECT;

	ids.function = function;
	ids.image = pp_function_image(summer->profile, function);
	if (parent != OP_NONE && summer->table->options.shape == PP_SHAPE_TREE) {
		ids.group = summer->table->rows.items[parent].ids.group;
		ids.application = summer->table->rows.items[parent].ids.application;
	}
	uint32_t row = pp_summer_row(summer, parent, PP_ROLE_PLAIN, ids);

	pp_summer_add(summer, row, PP_SUM_TOTAL);
	if (was_sampled)
		pp_summer_add(summer, row, PP_SUM_SELF);
	return row;
}

/* Both sides of a difference go into one set of paths, so that a branch is judged by both. */
struct grower {
	struct pp_table *table;
	struct pp_summer *sides; /* the new, and any old */
	struct pp_paths paths; /* whose labels are the identities of functions */
	size_t new_path_count;
};

/* NULL if the table leaves the path out. */
static struct pp_summer *begin_path(struct grower *grower, size_t id)
{
	const struct pp_path *path = &grower->paths.paths.items[id];
	struct pp_summer *summer = &grower->sides[id >= grower->new_path_count];

	return pp_summer_begin(summer, path->window, path->event, path->context, path->amount) ?
		       summer :
		       NULL;
}

/* For each twig, no less than the percentage that any of its rows will have. */
static double *bound_shares(struct grower *grower)
{
	const struct pp_paths *paths = &grower->paths;
	double *sums = op_calloc(paths->twigs.count, sizeof(*sums));

	for (size_t id = 0; id < paths->paths.count; id++) {
		const struct pp_summer *summer = begin_path(grower, id);

		if (!summer)
			continue;
		struct pp_cell whole = grower->table->wholes.items[summer->column];

		sums[paths->ends.items[id]] +=
			pp_percent(summer->amount, (summer->is_old ? whole.old : whole.now).self);
	}
	for (size_t twig = paths->twigs.count; twig--;)
		if (paths->twigs.items[twig].parent != OP_NONE)
			sums[paths->twigs.items[twig].parent] += sums[twig];
	return sums;
}

/*
 * Most of a tree is below the threshold, and is not made. By twig: the deepest node on the way to
 * its end that is, or OP_NONE.
 */
static uint32_t *prune(struct grower *grower)
{
	const struct op_twigs *twigs = &grower->paths.twigs;
	OP_AUTO_FREE double *bounds = bound_shares(grower);
	uint32_t *nodes = op_calloc(twigs->count, sizeof(*nodes));
	double least = grower->table->options.threshold * (1 - ROUNDING_ERROR);
	uint64_t kept = 0;

	for (size_t id = 0; id < twigs->count; id++) {
		struct op_twig twig = twigs->items[id];

		if (bounds[id] >= least) {
			nodes[id] = twig.last;
			kept += twig.last - twig.first + 1;
		} else {
			nodes[id] = twig.parent == OP_NONE ? OP_NONE : nodes[twig.parent];
		}
	}
	pp_table_has_room(grower->table, kept);
	return nodes;
}

static void add_tree(struct grower *grower)
{
	struct pp_paths *paths = &grower->paths;
	OP_AUTO_TRAIL trail = { 0 };

	pp_paths_cut(paths);

	OP_AUTO_FREE uint32_t *kept = prune(grower);

	for (size_t id = 0; id < paths->paths.count && pp_table_has_room(grower->table, 0); id++) {
		uint32_t sampled = paths->paths.items[id].node, row = OP_NONE;
		uint32_t node = kept[paths->ends.items[id]];
		struct pp_summer *summer = begin_path(grower, id);

		if (!summer)
			continue;
		grower->table->is_pruned |= node != sampled;
		if (summer->profile->grouping != PP_BY_IMAGE) {
			row = pp_summer_row(summer, OP_NONE, PP_ROLE_PLAIN,
					    pp_summer_subject(summer, OP_NONE, OP_NONE));
			pp_summer_add(summer, row, PP_SUM_TOTAL);
		}
		op_trail_move(&trail, &paths->nodes, node);
		op_for_each (step, &trail.steps)
			row = add_frame(summer, row, step->label, step->node == sampled);
	}
}

/*
 * Whether a tree of all the callers fits. That is far quicker to learn than its rows are to make.
 */
static bool has_room_for_callers(struct grower *grower)
{
	OP_AUTO_TREE callers = { 0 };

	op_for_each (path, &grower->paths.paths) {
		for (uint32_t node = path->node, at = OP_NONE; node != OP_NONE;) {
			struct op_tree_node frame = op_tree_at(&grower->paths.nodes, node);

			at = op_tree_child(&callers, at, frame.label);
			node = frame.parent;
		}
		if (!pp_table_has_room(grower->table, callers.count))
			return false;
	}
	return true;
}

/* One level at a time, so that each row is whole before it is judged worth going on from. */
static void add_callers_tree(struct grower *grower)
{
	struct climb {
		uint32_t path, node, row;
	};
	const struct pp_paths *paths = &grower->paths;
	struct pp_table *table = grower->table;
	OP_AUTO_VEC(struct climb) climbs = { 0 };

	if (table->options.threshold <= 0 && !has_room_for_callers(grower))
		return;
	for (uint32_t id = 0; id < paths->paths.count; id++)
		op_vec_push(&climbs, { id, paths->paths.items[id].node, OP_NONE });
	while (climbs.count && pp_table_has_room(table, 0)) {
		uint32_t first_row = table->rows.count;
		size_t kept = 0;

		op_for_each (climb, &climbs) {
			struct op_tree_node node = op_tree_at(&paths->nodes, climb->node);
			struct pp_summer *summer = begin_path(grower, climb->path);

			if (!summer)
				continue;
			uint32_t row =
				add_frame(summer, climb->row, node.label, climb->row == OP_NONE);

			if (node.parent != OP_NONE)
				climbs.items[kept++] =
					(struct climb){ climb->path, node.parent, row };
		}
		climbs.count = kept;
		if (table->options.threshold <= 0)
			continue;
		for (uint32_t row = first_row; row < table->rows.count; row++)
			table->rows.items[row].is_climbed = pp_table_is_shown(table, row);
		kept = 0;
		op_for_each (climb, &climbs)
			if (table->rows.items[climb->row].is_climbed)
				climbs.items[kept++] = *climb;
		climbs.count = kept;
	}
}

static void add_paths(struct grower *grower, struct pp_summer *summer)
{
	const struct op_u32_vec *identities = &summer->identity->functions;

	for (uint32_t id = (uint32_t)identities->count; id--;) {
		while (summer->functions.count <= identities->items[id])
			op_vec_push(&summer->functions, OP_NONE);
		summer->functions.items[identities->items[id]] = id;
	}
	pp_paths_add(&grower->paths, summer->profile, identities->items, PP_TRUNCATED);
}

void pp_table_add_tree(struct pp_table *table, struct pp_summer *sides)
{
	struct grower grower = { table, sides };

	add_paths(&grower, &sides[0]);
	grower.new_path_count = grower.paths.paths.count;
	if (table->pairing)
		add_paths(&grower, &sides[1]);
	(table->options.shape == PP_SHAPE_TREE ? add_tree : add_callers_tree)(&grower);
	pp_paths_deinit(&grower.paths);
}
