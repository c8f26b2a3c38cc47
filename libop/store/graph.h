/* Copying locations, stacks and their counts from one pack's ids to another's. */
#ifndef OP_STORE_GRAPH_H
#define OP_STORE_GRAPH_H

#include "libop/store/remap.h"

/* The large tables of a pack or of a stored block, borrowed. */
struct op_graph {
	const struct op_location *locations;
	const struct op_tree *stacks;
	const struct op_count *counts;
	const struct op_arc *arcs;
	size_t location_count, count_count, arc_count;
};

struct op_graph op_graph_of(const struct op_pack *pack);

/*
 * Adds what is selected of a graph to the large tables of `target`, which need not be `into`.
 * `added`, if given, is called after each row, and returns true if it has emptied those tables.
 */
void op_merger_graph(struct op_merger *merger, const struct op_graph *graph, struct op_pack *target,
		     bool (*added)(void *context), void *context);

#endif
