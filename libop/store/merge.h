/*
 * Moving rows from one pack's ids to another's, under a selection. A row of the small tables
 * (windows, contexts, images) is added to the target only when something taken refers to it.
 */
#ifndef OP_STORE_MERGE_H
#define OP_STORE_MERGE_H

#include "libop/store/reader.h"

/* The large tables of a pack or of a stored block, borrowed. */
struct op_graph {
	const struct op_location *locations;
	const struct op_stack_node *nodes;
	const struct op_count *counts;
	const struct op_arc *arcs;
	size_t location_count, node_count, count_count, arc_count;
};

struct op_graph op_graph_of(const struct op_pack *pack);

struct op_verdict {
	uint32_t context, image;
	bool wanted;
};

struct op_merger {
	struct op_pack *into;
	const struct op_pack *from;
	struct op_selection selection;
	bool takes_all_time;
	struct op_span taken; /* the hull of the selected windows */
	uint32_t *windows, *events, *contexts, *images; /* by id in `from` */
	OP_TABLE(struct op_verdict) verdicts;
};

/* Also merges the events, account, notes, facts and coverage. */
void op_merger_init(struct op_merger *merger, struct op_pack *into, const struct op_pack *from,
		    const struct op_selection *selection);
void op_merger_deinit(struct op_merger *merger);
#define OP_AUTO_MERGER OP_CLEANUP(op_merger_deinit) struct op_merger

/* These take ids of `from`. The last three return ids of `into`, and are for what is wanted. */
bool op_merger_wants_window(const struct op_merger *merger, uint32_t window);
bool op_merger_wants_key(struct op_merger *merger, uint32_t event, uint32_t context,
			 uint32_t image);
bool op_merger_wants(struct op_merger *merger, uint32_t window, uint32_t event, uint32_t context,
		     uint32_t image);
uint32_t op_merger_window(struct op_merger *merger, uint32_t window);
uint32_t op_merger_context(struct op_merger *merger, uint32_t context);
uint32_t op_merger_image(struct op_merger *merger, uint32_t image);

/*
 * Adds what is selected of a graph to the large tables of `target`, which need not be `into`.
 * `added`, if given, is called after each row, and returns true if it has emptied those tables.
 */
void op_merger_graph(struct op_merger *merger, const struct op_graph *graph, struct op_pack *target,
		     bool (*added)(void *context), void *context);

#endif
