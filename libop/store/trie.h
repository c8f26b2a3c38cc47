/*
 * Stacks and arcs as they are stored. A section of stacks lists its locations, then for each one
 * the locations that were ever seen under it, then the trie in preorder. A node is thus a choice
 * among the few successors of its parent, which mostly takes less than a byte.
 */
#ifndef OP_STORE_TRIE_H
#define OP_STORE_TRIE_H

#include "libop/store/container.h"
#include "libop/store/graph.h"

/*
 * These encode the large tables of `block`, whose other ids are those of `tables`. Every node must
 * lead to a count, and every count have a stack. The first spoils the block's counts and stacks.
 */
void op_stacks_encode(struct op_buf *columns, struct op_pack *block, const struct op_pack *tables);
void op_arcs_encode(struct op_buf *columns, const struct op_pack *block);

/* A decoded section. A zeroed one is empty. */
struct op_trie {
	OP_VEC(struct op_location) locations;
	struct op_tree nodes; /* in which none can be looked up */
	OP_VEC(struct op_count) counts;
	OP_VEC(struct op_arc) arcs;
};

void op_trie_deinit(struct op_trie *trie);

struct op_graph op_trie_graph(const struct op_trie *trie);

/* These fill an empty trie, and return false on malformed input. */
bool op_stacks_decode(struct op_cursor *columns, const struct op_pack *tables, struct op_trie *ret);
bool op_arcs_decode(struct op_cursor *columns, const struct op_pack *tables, struct op_trie *ret);

#endif
