/*
 * A tree in which the children of a node differ by their labels, as a trie of stacks does. Nodes
 * are numbered as they are added, and are never removed. A zeroed tree is empty.
 *
 * Stacks are added from their roots, so most nodes directly follow their parents. Such a node takes
 * just the four bytes of its label, and is found without hashing. Any other is a *fork*, and has a
 * row in a table. Adding a stack makes at most one fork.
 *
 * A parent that is no node, such as OP_NONE, stands above the roots. There may be several of those.
 */
#ifndef OP_BASE_TREE_H
#define OP_BASE_TREE_H

#include "libop/base/table.h"

#define OP_TREE_FORK (UINT32_C(1) << 31)

struct op_tree_node {
	uint32_t parent, label;
};

struct op_tree_fork {
	struct op_tree_node key;

	uint32_t node;
};

struct op_tree {
	uint32_t *codes; /* by node: its label, or OP_TREE_FORK and its place in `forks` */
	uint32_t count, capacity;
	OP_TABLE(struct op_tree_fork) forks;
};

void op_tree_deinit(struct op_tree *tree);
#define OP_AUTO_TREE OP_CLEANUP(op_tree_deinit) struct op_tree

static inline struct op_tree_node op_tree_at(const struct op_tree *tree, uint32_t node)
{
	uint32_t code = tree->codes[node];

	return code < OP_TREE_FORK ? (struct op_tree_node){ node - 1, code } :
				     tree->forks.items[code - OP_TREE_FORK].key;
}

/* For the functions below. */
void op_tree_grow(struct op_tree *tree);
uint32_t op_tree_fork(struct op_tree *tree, struct op_tree_node key);

static inline uint32_t op_tree_add_code(struct op_tree *tree, uint32_t code)
{
	if (tree->count == tree->capacity)
		op_tree_grow(tree);
	tree->codes[tree->count] = code;
	return tree->count++;
}

/* Finds or adds a node. */
static inline uint32_t op_tree_child(struct op_tree *tree, uint32_t parent, uint32_t label)
{
	if (parent < tree->count && label < OP_TREE_FORK) {
		if (parent + 1 == tree->count)
			return op_tree_add_code(tree, label);
		if (tree->codes[parent + 1] == label)
			return parent + 1;
	}
	return op_tree_fork(tree, (struct op_tree_node){ parent, label });
}

/* Adds a node to a tree in which none is ever looked up. */
static inline uint32_t op_tree_push(struct op_tree *tree, uint32_t parent, uint32_t label)
{
	struct op_tree_fork fork = { { parent, label }, tree->count };

	if (parent < tree->count && parent + 1 == tree->count && label < OP_TREE_FORK)
		return op_tree_add_code(tree, label);
	return op_tree_add_code(
		tree, OP_TREE_FORK + op_table_push(&tree->forks.untyped, &fork, sizeof(fork)));
}

struct op_trail_step {
	uint32_t node, label;
	uint32_t value; /* the user's */
};

/*
 * The way down to one node of a tree. It stands in for an array by node: one who goes from node to
 * node keeps a value in each step, and works out only those that are new. A zeroed one is empty.
 */
struct op_trail {
	uint32_t top; /* the parent of the first step */
	OP_VEC(struct op_trail_step) steps;
	OP_VEC(struct op_trail_step) spare;
};

void op_trail_deinit(struct op_trail *trail);
#define OP_AUTO_TRAIL OP_CLEANUP(op_trail_deinit) struct op_trail

/* Returns how many steps it kept. For what is no node it has no steps, and that is its `top`. */
size_t op_trail_move(struct op_trail *trail, const struct op_tree *tree, uint32_t node);

/*
 * A run of nodes, each the only child of the one before. There are about as many twigs as stacks,
 * however deep those are, so whatever is summed over subtrees is kept by twig and not by node.
 */
struct op_twig {
	uint32_t parent; /* an earlier twig, or OP_NONE */
	uint32_t first, last;
};

struct op_twigs OP_VEC_BODY(struct op_twig);

/*
 * Cuts a tree so that a twig ends at each node in `ends`, and puts that twig in the node's place.
 */
void op_tree_cut(const struct op_tree *tree, struct op_u32_vec *ends, struct op_twigs *ret);

#endif
