#include "libop/store/graph.h"

enum { LARGE_TARGET = 16384, LOOKAHEAD = 8 };

struct op_graph op_graph_of(const struct op_pack *pack)
{
	return (struct op_graph){ .locations = pack->locations.items,
				  .nodes = pack->stacks.items,
				  .counts = pack->counts.items,
				  .arcs = pack->arcs.items,
				  .location_count = pack->locations.count,
				  .node_count = pack->stacks.count,
				  .count_count = pack->counts.count,
				  .arc_count = pack->arcs.count };
}

struct copy {
	struct op_merger *merger;
	const struct op_graph *graph;
	struct op_pack *target;
	uint32_t *locations, *nodes;
	struct op_u32_vec path;
};

/* Up to OP_TABLE_BATCH look-ups that do not depend on each other. Both kinds of row fit. */
struct batch {
	union {
		struct op_location locations[OP_TABLE_BATCH];
		struct op_stack_node nodes[OP_TABLE_BATCH];
	};
	uint32_t *answers[OP_TABLE_BATCH];
	size_t size;
};

static inline void look_up(struct batch *batch, const struct op_table *table, size_t row_size)
{
	op_table_prefetch(table, batch->locations, batch->size, row_size, row_size);
	for (size_t i = 0; i < batch->size; i++)
		*batch->answers[i] = op_table_lookup(table, (char *)batch->locations + i * row_size,
						     row_size, row_size);
	batch->size = 0;
}

static void recognise_locations(struct copy *copy)
{
	const struct op_table *table = &copy->target->locations.untyped;
	uint32_t image = OP_NONE, mapped = OP_NONE;
	struct batch batch = { 0 };

	for (size_t id = 0; id < copy->graph->location_count; id++) {
		const struct op_location *row = &copy->graph->locations[id];

		if (row->image != image) {
			image = row->image;
			mapped = op_merger_knows_image(copy->merger, image) ?
					 op_merger_image(copy->merger, image) :
					 OP_NONE;
		}
		if (mapped == OP_NONE)
			continue;
		batch.locations[batch.size] = (struct op_location){ row->offset, mapped, 0 };
		batch.answers[batch.size++] = &copy->locations[id];
		if (batch.size == OP_TABLE_BATCH)
			look_up(&batch, table, sizeof(*row));
	}
	look_up(&batch, table, sizeof(struct op_location));
}

/* Lists the nodes by depth. `ret_ends` says where each depth ends. */
static uint32_t *sort_by_depth(const struct op_graph *graph, struct op_u32_vec *ret_ends)
{
	OP_AUTO_FREE uint32_t *depths = op_calloc(graph->node_count, sizeof(*depths));
	uint32_t *sorted = op_calloc(graph->node_count, sizeof(*sorted)), start = 0;

	for (size_t id = 0; id < graph->node_count; id++) {
		uint32_t parent = graph->nodes[id].parent;

		depths[id] = op_stack_is_node(parent) ? depths[parent] + 1 : 0;
		while (ret_ends->count <= depths[id])
			op_vec_push(ret_ends, 0);
		ret_ends->items[depths[id]]++;
	}
	op_for_each (end, ret_ends) {
		start += *end;
		*end = start - *end;
	}
	for (uint32_t id = 0; id < graph->node_count; id++)
		sorted[ret_ends->items[depths[id]]++] = id;
	return sorted;
}

/* Along one stack each look-up waits for the one before; across one depth none does. */
static void recognise_nodes(struct copy *copy)
{
	const struct op_table *table = &copy->target->stacks.untyped;
	OP_AUTO_FREE struct op_u32_vec ends = { 0 };
	OP_AUTO_FREE uint32_t *sorted = sort_by_depth(copy->graph, &ends);
	struct batch batch = { 0 };
	uint32_t at = 0;

	op_for_each (end, &ends) {
		for (; at < *end; at++) {
			struct op_stack_node node = copy->graph->nodes[sorted[at]];
			bool is_top = !op_stack_is_node(node.parent);

			node.location = copy->locations[node.location];
			node.parent = is_top ? node.parent : copy->nodes[node.parent];
			batch.nodes[batch.size] = node;
			batch.answers[batch.size] = &copy->nodes[sorted[at]];
			batch.size +=
				(node.location != OP_NONE) & (is_top | (node.parent != OP_NONE));
			if (batch.size == OP_TABLE_BATCH)
				look_up(&batch, table, sizeof(node));
		}
		look_up(&batch, table, sizeof(struct op_stack_node));
	}
}

static uint32_t copy_location(struct copy *copy, uint32_t location)
{
	const struct op_location *row = &copy->graph->locations[location];
	bool by_image = copy->merger->selection.detail == OP_DETAIL_IMAGES;
	uint32_t *id = &copy->locations[location];

	if (*id == OP_NONE)
		*id = op_pack_location(copy->target, op_merger_image(copy->merger, row->image),
				       by_image ? 0 : row->offset);
	return *id;
}

static void prefetch_location(const struct copy *copy, uint32_t location)
{
	struct op_location key = copy->graph->locations[location];

	key.image = copy->merger->images[key.image];
	op_table_prefetch_slot(&copy->target->locations.untyped, &key, sizeof(key));
}

static uint32_t copy_stack(struct copy *copy, uint32_t node)
{
	const struct op_stack_node *nodes = copy->graph->nodes;

	for (; op_stack_is_node(node) && copy->nodes[node] == OP_NONE; node = nodes[node].parent)
		op_vec_push(&copy->path, node);
	uint32_t id = op_stack_is_node(node) ? copy->nodes[node] : node;

	/* These are likely to be new, and then their ids are known beforehand. */
	for (uint32_t i = (uint32_t)copy->path.count, parent = id,
		      next = copy->target->stacks.count;
	     i--; parent = next++)
		op_table_prefetch_slot(
			&copy->target->stacks.untyped,
			&(struct op_stack_node){
				parent, copy_location(copy, nodes[copy->path.items[i]].location) },
			sizeof(*nodes));
	while (copy->path.count) {
		node = copy->path.items[--copy->path.count];
		id = op_pack_stack(copy->target, id, copy_location(copy, nodes[node].location));
		copy->nodes[node] = id;
	}
	return id;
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
	op_pack_count(copy->target, &row);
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
	OP_AUTO_FREE uint32_t *nodes = op_id_map_create(graph->node_count);
	struct copy copy = { merger, graph, target, locations, nodes, { 0 } };

	/* What a large target has already is found first, in an order that hides its cache misses.
	 */
	if (target->stacks.count >= LARGE_TARGET && merger->selection.detail == OP_DETAIL_STACKS) {
		recognise_locations(&copy);
		recognise_nodes(&copy);
	}
	for (size_t i = 0; i < graph->count_count + graph->arc_count; i++) {
		if (i + LOOKAHEAD < graph->count_count)
			prefetch_location(&copy, graph->counts[i + LOOKAHEAD].location);
		if (i < graph->count_count)
			copy_count(&copy, graph->counts[i]);
		else
			copy_arc(&copy, graph->arcs[i - graph->count_count]);
		if (added && added(context)) {
			memset(locations, 0xff, graph->location_count * sizeof(*locations));
			memset(nodes, 0xff, graph->node_count * sizeof(*nodes));
		}
	}
	op_vec_deinit(&copy.path);
}
