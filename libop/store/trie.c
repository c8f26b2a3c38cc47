#include "libop/store/trie.h"

#include "libop/base/sort.h"
#include "libop/store/rows.h"

enum {
	IMAGES,
	OFFSETS,
	FAN_OUTS,
	FIRST_SUCCESSORS,
	SUCCESSOR_GAPS,
	NODES,
	UNITS,
	EVENTS,
	CONTEXTS,
	WINDOWS,
	SAMPLES,
	PERIODS,
};
/* A node's flags. */
enum { HAS_SIBLING = 1, HAS_CHILDREN = 2, HAS_COUNTS = 4, NODE_FLAG_BITS = 3 };
/* Where locations or nodes are numbered as parents, the whole and the cut root come first. */
enum { ROOTS = 2 };

static uint32_t as_parent(uint32_t node)
{
	return op_stack_is_node(node) ? node + ROOTS : node != OP_STACK_ROOT;
}

static uint64_t image_key(const void *location)
{
	return ((const struct op_location *)location)->image;
}

static uint64_t offset_key(const void *location)
{
	return ((const struct op_location *)location)->offset;
}

/* Returns each location's place in the stored order. */
static uint32_t *encode_locations(struct op_buf *columns, const struct op_pack *block)
{
	uint32_t count = block->locations.count, *ranks = op_calloc(count, sizeof(*ranks));
	OP_AUTO_FREE struct op_location *sorted =
		op_memdup(block->locations.items, count * sizeof(*sorted));

	for (uint32_t id = 0; id < count; id++)
		sorted[id].zero = id;
	op_sort_by(sorted, count, sizeof(*sorted), (op_sort_key *[]){ image_key, offset_key }, 2);
	for (uint32_t first = 0, end = 0; first < count; first = end) {
		for (; end < count && sorted[end].image == sorted[first].image; end++) {
			ranks[sorted[end].zero] = end;
			op_buf_varint(&columns[OFFSETS],
				      sorted[end].offset -
					      (end > first ? sorted[end - 1].offset : 0));
		}
		op_buf_varint(&columns[IMAGES], sorted[first].image);
		op_buf_varint(&columns[IMAGES], end - first);
	}
	return ranks;
}

static bool decode_locations(struct op_cursor *columns, const struct op_pack *tables,
			     struct op_trie *ret)
{
	while (op_cursor_left(&columns[IMAGES])) {
		struct op_location location = { 0 };

		location.image = op_cursor_below(&columns[IMAGES], tables->images.count);
		uint32_t count = op_cursor_below(&columns[IMAGES], OP_MAX_ROWS);

		if (ret->locations.count + count > OP_MAX_ROWS)
			return false;
		for (; count && !columns[OFFSETS].failed; count--) {
			location.offset += op_cursor_varint(&columns[OFFSETS]);
			op_vec_push(&ret->locations, location);
		}
	}
	return !op_columns_failed(columns);
}

/*
 * Sorted lists of numbers, one for each key: that of `key` is values[starts[key]..starts[key+1]).
 */
struct lists {
	struct op_u32_vec starts, values;
};

static void lists_deinit(struct lists *lists)
{
	op_vec_deinit(&lists->starts);
	op_vec_deinit(&lists->values);
}

/* Lists the numbers in `order`, or else all, under their keys. Each list keeps their order. */
static void lists_fill(struct lists *lists, const uint32_t *keys, size_t key_count,
		       const uint32_t *order, uint32_t count)
{
	uint32_t *starts = op_calloc(key_count + 2, sizeof(*starts));
	uint32_t *values = op_realloc(NULL, count, sizeof(*values));

	for (uint32_t i = 0; i < count; i++)
		starts[keys[i] + 2]++;
	for (size_t key = 0; key < key_count; key++)
		starts[key + 2] += starts[key + 1];
	for (uint32_t i = 0; i < count; i++) {
		uint32_t number = order ? order[i] : i;

		values[starts[keys[number] + 1]++] = number;
	}
	*lists = (struct lists){ { starts, key_count + 1, key_count + 2 },
				 { values, count, count } };
}

/* Replaces each node by the rank of its location, and leaves each list with one of each. */
static void lists_keep_ranks(struct lists *lists, const uint32_t *node_ranks)
{
	uint32_t *starts = lists->starts.items, *values = lists->values.items, kept = 0;

	for (uint32_t key = 0, at = 0; key + 1 < lists->starts.count; key++) {
		for (starts[key] = kept; at < starts[key + 1]; at++)
			if (kept == starts[key] || values[kept - 1] != node_ranks[values[at]])
				values[kept++] = node_ranks[values[at]];
	}
	lists->values.count = starts[lists->starts.count - 1] = kept;
}

static void encode_successors(struct op_buf *columns, const struct lists *successors)
{
	const uint32_t *values = successors->values.items;

	for (size_t key = 0; key + 1 < successors->starts.count; key++) {
		uint32_t first = successors->starts.items[key];
		uint32_t end = successors->starts.items[key + 1];

		op_buf_varint(&columns[FAN_OUTS], end - first);
		if (first < end)
			op_buf_zigzag(&columns[FIRST_SUCCESSORS],
				      (int64_t)values[first] - (first ? values[first - 1] : 0));
		for (uint32_t i = first + 1; i < end; i++)
			op_buf_varint(&columns[SUCCESSOR_GAPS], values[i] - values[i - 1] - 1);
	}
}

static bool decode_successors(struct op_cursor *columns, size_t location_count, struct lists *ret)
{
	uint64_t value = 0;

	for (size_t key = 0; key < location_count + ROOTS; key++) {
		uint32_t count = op_cursor_below(&columns[FAN_OUTS], location_count + 1);

		op_vec_push(&ret->starts, (uint32_t)ret->values.count);
		for (uint32_t i = 0; i < count; i++) {
			value += i ? op_cursor_varint(&columns[SUCCESSOR_GAPS]) + 1 :
				     (uint64_t)op_cursor_zigzag(&columns[FIRST_SUCCESSORS]);
			if (value >= location_count || ret->values.count == OP_MAX_ROWS)
				return false;
			op_vec_push(&ret->values, (uint32_t)value);
		}
	}
	op_vec_push(&ret->starts, (uint32_t)ret->values.count);
	return !op_columns_failed(columns);
}

/* The children of one node, part-way through. */
struct level {
	uint32_t parent;
	uint32_t successor, successor_end; /* those that the next child may be */
	uint32_t child, child_end; /* encoding */
};

struct level_vec OP_VEC_BODY(struct level);

struct encoder {
	struct op_buf *columns;
	struct op_pack *block;
	struct lists successors; /* the ranks of locations */
	struct lists children; /* nodes, in the order of those ranks */
	uint32_t *node_ranks;
	uint32_t *first_counts; /* by node: the place of its first count, plus one */
	struct op_period_vote *votes; /* by event */
	uint32_t context;
};

static uint64_t node_key(const void *count)
{
	return (uint64_t)((const struct op_count *)count)->callers << 32 |
	       ((const struct op_count *)count)->event;
}

static uint64_t cell_key(const void *count)
{
	return (uint64_t)((const struct op_count *)count)->context << 32 |
	       ((const struct op_count *)count)->window;
}

/* Gives each sampled instruction a node too, which takes the place of `callers`. */
static void hang_counts(struct encoder *encoder, uint32_t event_count)
{
	struct op_pack *block = encoder->block;

	encoder->votes = op_calloc(event_count, sizeof(*encoder->votes));
	op_for_each (count, &block->counts) {
		count->callers = op_pack_stack(block, count->callers, count->location);
		op_period_vote(&encoder->votes[count->event], count->samples, count->period);
	}
	for (uint32_t event = 0; event < event_count; event++)
		op_buf_varint(&encoder->columns[UNITS], encoder->votes[event].unit);
	op_vec_sort_by(&block->counts, node_key, cell_key);
	encoder->first_counts = op_calloc(block->stacks.count, sizeof(*encoder->first_counts));
	for (uint32_t i = block->counts.count; i; i--)
		encoder->first_counts[block->counts.items[i - 1].callers] = i;
}

static void link_nodes(struct encoder *encoder, const uint32_t *ranks)
{
	const struct op_pack *block = encoder->block;
	uint32_t count = block->stacks.count;
	uint32_t *node_ranks = encoder->node_ranks = op_realloc(NULL, count, sizeof(*node_ranks));
	OP_AUTO_FREE uint32_t *keys = op_realloc(NULL, count, sizeof(*keys));
	OP_CLEANUP(lists_deinit) struct lists by_rank = { 0 };

	for (uint32_t id = 0; id < count; id++) {
		struct op_stack_node node = op_pack_node(block, id);

		node_ranks[id] = ranks[node.location];
		keys[id] = as_parent(node.parent);
	}
	lists_fill(&by_rank, node_ranks, block->locations.count, NULL, count);
	lists_fill(&encoder->children, keys, count + ROOTS, by_rank.values.items, count);
	for (uint32_t id = 0; id < count; id++)
		keys[id] = keys[id] < ROOTS ? keys[id] : node_ranks[keys[id] - ROOTS] + ROOTS;
	lists_fill(&encoder->successors, keys, block->locations.count + ROOTS, by_rank.values.items,
		   count);
	lists_keep_ranks(&encoder->successors, node_ranks);
}

static void encode_counts(struct encoder *encoder, uint32_t node)
{
	const struct op_pack *block = encoder->block;
	const struct op_count *count = &block->counts.items[encoder->first_counts[node] - 1];
	struct op_buf *columns = encoder->columns;

	for (bool more = true; more; count++) {
		uint64_t unit = encoder->votes[count->event].unit;

		more = count + 1 < block->counts.items + block->counts.count &&
		       count[1].callers == node;
		op_buf_varint(&columns[EVENTS], (uint64_t)count->event << 1 | more);
		op_buf_zigzag(&columns[CONTEXTS], (int32_t)(count->context - encoder->context));
		op_buf_varint(&columns[WINDOWS], count->window);
		op_buf_varint(&columns[SAMPLES], count->samples);
		op_buf_zigzag(&columns[PERIODS], (int64_t)(count->period - count->samples * unit));
		encoder->context = count->context;
	}
}

/* Returns whether the node has children. `rank` is that of its location, or the root itself. */
static bool descend(struct encoder *encoder, struct level_vec *path, uint32_t node, uint32_t rank)
{
	const uint32_t *successors = &encoder->successors.starts.items[as_parent(rank)];
	const uint32_t *children = &encoder->children.starts.items[as_parent(node)];

	if (children[0] < children[1])
		op_vec_push(path, { node, successors[0], successors[1], children[0], children[1] });
	return children[0] < children[1];
}

static uint32_t find_successor(const uint32_t *values, const struct level *level, uint32_t rank)
{
	uint32_t low = level->successor, high = level->successor_end;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (values[middle] < rank)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void encode_tree(struct encoder *encoder, uint32_t root)
{
	OP_AUTO_FREE struct level_vec path = { 0 };

	descend(encoder, &path, root, root);
	while (path.count) {
		struct level *level = &path.items[path.count - 1];
		uint32_t node = encoder->children.values.items[level->child++];
		uint32_t rank = encoder->node_ranks[node];
		uint32_t found = find_successor(encoder->successors.values.items, level, rank);
		uint64_t code = (uint64_t)(found - level->successor) << NODE_FLAG_BITS;

		level->successor = found + 1;
		if (level->child < level->child_end)
			code |= HAS_SIBLING;
		else
			path.count--;
		if (descend(encoder, &path, node, rank))
			code |= HAS_CHILDREN;
		if (encoder->first_counts[node]) {
			code |= HAS_COUNTS;
			encode_counts(encoder, node);
		}
		op_buf_varint(&encoder->columns[NODES], code);
	}
}

void op_stacks_encode(struct op_buf *columns, struct op_pack *block, const struct op_pack *tables)
{
	OP_AUTO_FREE uint32_t *ranks = encode_locations(columns, block);
	struct encoder encoder = { .columns = columns, .block = block };

	hang_counts(&encoder, tables->events.count);
	link_nodes(&encoder, ranks);
	encode_successors(columns, &encoder.successors);
	encode_tree(&encoder, OP_STACK_ROOT);
	encode_tree(&encoder, OP_STACK_CUT);
	lists_deinit(&encoder.successors);
	lists_deinit(&encoder.children);
	free(encoder.node_ranks);
	free(encoder.first_counts);
	free(encoder.votes);
}

struct decoder {
	struct op_cursor *columns;
	const struct op_pack *tables;
	struct op_trie *trie;
	struct lists successors;
	struct op_u64_vec units;
	uint32_t context;
};

static bool decode_counts(struct decoder *decoder, struct op_stack_node node)
{
	struct op_count count = { .location = node.location, .callers = node.parent };
	struct op_cursor *columns = decoder->columns;

	for (uint32_t code = 1; code & 1;) {
		code = op_cursor_below(&columns[EVENTS], decoder->units.count * 2);
		count.event = code >> 1;
		decoder->context += (uint32_t)op_cursor_zigzag(&columns[CONTEXTS]);
		count.context = decoder->context;
		count.window = op_cursor_below(&columns[WINDOWS], decoder->tables->windows.count);
		count.samples = op_cursor_varint(&columns[SAMPLES]);
		if (columns[EVENTS].failed || count.context >= decoder->tables->contexts.count ||
		    decoder->trie->counts.count == OP_MAX_ROWS)
			return false;
		count.period = count.samples * decoder->units.items[count.event] +
			       (uint64_t)op_cursor_zigzag(&columns[PERIODS]);
		op_vec_push(&decoder->trie->counts, count);
	}
	return true;
}

static struct level level_under(const struct decoder *decoder, uint32_t node, uint32_t location)
{
	const uint32_t *starts = &decoder->successors.starts.items[as_parent(location)];

	return (struct level){ .parent = node, .successor = starts[0], .successor_end = starts[1] };
}

/* `path` holds the levels above that have more children to come. */
static bool decode_tree(struct decoder *decoder, uint32_t root)
{
	struct level level = level_under(decoder, root, root);
	OP_AUTO_FREE struct level_vec path = { 0 };
	struct op_cursor codes = decoder->columns[NODES];
	struct op_tree *nodes = &decoder->trie->nodes;

	for (bool goes_on = level.successor < level.successor_end; goes_on;) {
		uint64_t code = op_cursor_varint(&codes);

		if (code >> NODE_FLAG_BITS >= level.successor_end - level.successor ||
		    nodes->count == OP_MAX_ROWS)
			return false;
		level.successor += (uint32_t)(code >> NODE_FLAG_BITS);
		struct op_stack_node node = { level.parent,
					      decoder->successors.values.items[level.successor++] };
		uint32_t id = op_tree_push(nodes, node.parent, node.location);

		if ((code & HAS_COUNTS) && !decode_counts(decoder, node))
			return false;
		if (code & HAS_SIBLING)
			op_vec_push(&path, level);
		if (code & HAS_CHILDREN)
			level = level_under(decoder, id, node.location);
		else if (path.count)
			level = path.items[--path.count];
		else
			goes_on = false;
	}
	decoder->columns[NODES] = codes;
	return true;
}

bool op_stacks_decode(struct op_cursor *columns, const struct op_pack *tables, struct op_trie *ret)
{
	struct decoder decoder = { .columns = columns, .tables = tables, .trie = ret };

	while (op_cursor_left(&columns[UNITS]) && decoder.units.count < tables->events.count)
		op_vec_push(&decoder.units, op_cursor_varint(&columns[UNITS]));
	bool sound = decode_locations(columns, tables, ret) &&
		     decode_successors(columns, ret->locations.count, &decoder.successors) &&
		     decode_tree(&decoder, OP_STACK_ROOT) && decode_tree(&decoder, OP_STACK_CUT);

	lists_deinit(&decoder.successors);
	op_vec_deinit(&decoder.units);
	return sound && !op_columns_failed(columns);
}

enum { ARC_KEYS = OFFSETS + 1, ARC_ENDS, ARC_SAMPLES };

void op_arcs_encode(struct op_buf *columns, const struct op_pack *block)
{
	OP_AUTO_FREE uint32_t *ranks = encode_locations(columns, block);

	op_for_each (arc, &block->arcs) {
		op_buf_varint(&columns[ARC_KEYS], arc->window);
		op_buf_varint(&columns[ARC_KEYS], arc->event);
		op_buf_varint(&columns[ARC_KEYS], arc->context);
		op_buf_varint(&columns[ARC_ENDS], ranks[arc->caller]);
		op_buf_varint(&columns[ARC_ENDS], ranks[arc->callee]);
		op_buf_varint(&columns[ARC_SAMPLES], arc->samples);
	}
}

bool op_arcs_decode(struct op_cursor *columns, const struct op_pack *tables, struct op_trie *ret)
{
	if (!decode_locations(columns, tables, ret))
		return false;
	while (op_cursor_left(&columns[ARC_KEYS])) {
		struct op_arc arc = { 0 };

		arc.window = op_cursor_below(&columns[ARC_KEYS], tables->windows.count);
		arc.event = op_cursor_below(&columns[ARC_KEYS], tables->events.count);
		arc.context = op_cursor_below(&columns[ARC_KEYS], tables->contexts.count);
		arc.caller = op_cursor_below(&columns[ARC_ENDS], ret->locations.count);
		arc.callee = op_cursor_below(&columns[ARC_ENDS], ret->locations.count);
		arc.samples = op_cursor_varint(&columns[ARC_SAMPLES]);
		if (ret->arcs.count == OP_MAX_ROWS)
			return false;
		op_vec_push(&ret->arcs, arc);
	}
	return !op_columns_failed(columns);
}

void op_trie_deinit(struct op_trie *trie)
{
	op_vec_deinit(&trie->locations);
	op_tree_deinit(&trie->nodes);
	op_vec_deinit(&trie->counts);
	op_vec_deinit(&trie->arcs);
}

struct op_graph op_trie_graph(const struct op_trie *trie)
{
	return (struct op_graph){ .locations = trie->locations.items,
				  .stacks = &trie->nodes,
				  .counts = trie->counts.items,
				  .arcs = trie->arcs.items,
				  .location_count = trie->locations.count,
				  .count_count = trie->counts.count,
				  .arc_count = trie->arcs.count };
}
