#include "libop/store/graph.h"

enum { LARGE_TARGET = 16384, LOOKAHEAD = 8 };

struct op_graph op_graph_of(const struct op_pack *pack)
{
	return (struct op_graph){ .locations = pack->locations.items,
				  .stacks = &pack->stacks,
				  .counts = pack->counts.items,
				  .arcs = pack->arcs.items,
				  .location_count = pack->locations.count,
				  .count_count = pack->counts.count,
				  .arc_count = pack->arcs.count };
}

struct copy {
	struct op_merger *merger;
	const struct op_graph *graph;
	struct op_pack *target;
	uint32_t *locations, *nodes;
	OP_VEC(struct op_trail_step) path;
	/* A count goes in one turn late, once its slot is in the cache. */
	struct op_count waiting;
	bool has_waiting;
};

/* Finds the locations that the target has already, in batches whose cache misses overlap. */
static void recognise_locations(struct copy *copy)
{
	const struct op_table *table = &copy->target->locations.untyped;
	size_t count = copy->graph->location_count;
	uint32_t image = OP_NONE, mapped = OP_NONE;
	struct op_location keys[OP_TABLE_BATCH];

	for (size_t first = 0; first < count; first += OP_TABLE_BATCH) {
		size_t size = OP_MIN(count - first, OP_TABLE_BATCH);

		for (size_t i = 0; i < size; i++) {
			const struct op_location *row = &copy->graph->locations[first + i];

			if (row->image != image) {
				image = row->image;
				mapped = op_merger_knows_image(copy->merger, image) ?
						 op_merger_image(copy->merger, image) :
						 OP_NONE;
			}
			keys[i] = (struct op_location){ row->offset, mapped, 0 };
		}
		op_table_prefetch(table, keys, size, sizeof(*keys), sizeof(*keys));
		for (size_t i = 0; i < size; i++)
			copy->locations[first + i] =
				op_table_lookup(table, &keys[i], sizeof(*keys), sizeof(*keys));
	}
}

static uint32_t add_location(struct copy *copy, uint32_t location)
{
	const struct op_location *row = &copy->graph->locations[location];
	bool by_image = copy->merger->selection.detail == OP_DETAIL_IMAGES;

	return op_pack_location(copy->target, op_merger_image(copy->merger, row->image),
				by_image ? 0 : row->offset);
}

static inline uint32_t copy_location(struct copy *copy, uint32_t location)
{
	if (copy->locations[location] == OP_NONE)
		copy->locations[location] = add_location(copy, location);
	return copy->locations[location];
}

static void prefetch_location(const struct copy *copy, uint32_t location)
{
	struct op_location key = copy->graph->locations[location];

	if (copy->locations[location] != OP_NONE)
		return;
	key.image = copy->merger->images[key.image];
	op_table_prefetch_slot(&copy->target->locations.untyped, &key, sizeof(key));
}

static uint32_t copy_stack(struct copy *copy, uint32_t node)
{
	while (op_stack_is_node(node) && copy->nodes[node] == OP_NONE) {
		struct op_tree_node at = op_tree_at(copy->graph->stacks, node);

		op_vec_push(&copy->path, { node, at.label });
		node = at.parent;
	}
	uint32_t id = op_stack_is_node(node) ? copy->nodes[node] : node;

	while (copy->path.count) {
		struct op_trail_step step = copy->path.items[--copy->path.count];

		id = op_pack_stack(copy->target, id, copy_location(copy, step.label));
		copy->nodes[step.node] = id;
	}
	return id;
}

static void put_waiting(struct copy *copy)
{
	if (copy->has_waiting)
		op_pack_count(copy->target, &copy->waiting);
	copy->has_waiting = false;
}

static void copy_count(struct copy *copy, struct op_count row)
{
	struct op_merger *merger = copy->merger;

	if (!op_merger_wants(merger, row.window, row.event, row.context,
			     copy->graph->locations[row.location].image))
		return;
	row.window = op_merger_window(merger, row.window);
	row.event = merger->events[row.event];
	row.context = op_merger_context(merger, row.context);
	row.location = copy_location(copy, row.location);
	row.callers = merger->selection.detail == OP_DETAIL_STACKS ? copy_stack(copy, row.callers) :
								     OP_STACK_UNRECORDED;
	op_table_prefetch_slot(&copy->target->counts.untyped, &row,
			       offsetof(struct op_count, samples));
	put_waiting(copy);
	copy->waiting = row;
	copy->has_waiting = true;
}

static void copy_arc(struct copy *copy, struct op_arc row)
{
	struct op_merger *merger = copy->merger;

	if (merger->selection.detail != OP_DETAIL_STACKS ||
	    !op_merger_wants(merger, row.window, row.event, row.context,
			     copy->graph->locations[row.callee].image))
		return;
	row.window = op_merger_window(merger, row.window);
	row.event = merger->events[row.event];
	row.context = op_merger_context(merger, row.context);
	row.caller = copy_location(copy, row.caller);
	row.callee = copy_location(copy, row.callee);
	op_pack_arc(copy->target, &row);
}

void op_merger_graph(struct op_merger *merger, const struct op_graph *graph, struct op_pack *target,
		     bool (*added)(void *context), void *context)
{
	OP_AUTO_FREE uint32_t *locations = op_id_map_create(graph->location_count);
	OP_AUTO_FREE uint32_t *nodes = op_id_map_create(graph->stacks->count);
	struct copy copy = { merger, graph, target, locations, nodes, { 0 } };

	if (target->locations.count >= LARGE_TARGET && merger->selection.detail == OP_DETAIL_STACKS)
		recognise_locations(&copy);
	for (size_t i = 0; i < graph->count_count + graph->arc_count; i++) {
		if (i + LOOKAHEAD < graph->count_count)
			prefetch_location(&copy, graph->counts[i + LOOKAHEAD].location);
		if (i < graph->count_count)
			copy_count(&copy, graph->counts[i]);
		else
			copy_arc(&copy, graph->arcs[i - graph->count_count]);
		if (added)
			put_waiting(&copy);
		if (added && added(context)) {
			memset(locations, 0xff, graph->location_count * sizeof(*locations));
			memset(nodes, 0xff, graph->stacks->count * sizeof(*nodes));
		}
	}
	put_waiting(&copy);
	op_vec_deinit(&copy.path);
}
