#include "libop/base/tree.h"

enum { MAX_NODES = 1 << 30, WORD_BITS = 64 };

void op_tree_deinit(struct op_tree *tree)
{
	free(tree->codes);
	op_table_deinit(&tree->forks);
	*tree = (struct op_tree){ 0 };
}

void op_tree_grow(struct op_tree *tree)
{
	if (tree->count >= MAX_NODES)
		op_out_of_memory();
	tree->capacity += tree->capacity / 4 + 64;
	tree->codes = op_realloc(tree->codes, tree->capacity, sizeof(*tree->codes));
}

uint32_t op_tree_fork(struct op_tree *tree, struct op_tree_node key)
{
	uint32_t id = op_table_id(&tree->forks, node, { key, tree->count });
	uint32_t node = tree->forks.items[id].node;

	return node == tree->count ? op_tree_add_code(tree, OP_TREE_FORK + id) : node;
}

void op_trail_deinit(struct op_trail *trail)
{
	op_vec_deinit(&trail->steps);
	op_vec_deinit(&trail->spare);
}

size_t op_trail_move(struct op_trail *trail, const struct op_tree *tree, uint32_t node)
{
	size_t kept = trail->steps.count, added = 0;

	/* Ids rise along a trail, so the two ways up are merged like sorted lists. */
	while (node < tree->count) {
		while (kept && trail->steps.items[kept - 1].node > node)
			kept--;
		if (kept && trail->steps.items[kept - 1].node == node)
			break;
		struct op_tree_node at = op_tree_at(tree, node);

		op_vec_reserve(&trail->spare, added + 1);
		trail->spare.items[added++] = (struct op_trail_step){ node, at.label };
		node = at.parent;
	}
	if (node >= tree->count) {
		trail->top = node;
		kept = 0;
	}
	trail->steps.count = kept + added;
	op_vec_reserve(&trail->steps, kept + added);
	for (size_t i = 0; i < added; i++)
		trail->steps.items[kept + i] = trail->spare.items[added - 1 - i];
	return kept;
}

/* Which of 64 nodes begin a twig, and how many twigs begin before them. */
struct starts {
	uint64_t bits;
	uint32_t before;
};

static void mark(struct starts *starts, uint32_t node)
{
	starts[node / WORD_BITS].bits |= UINT64_C(1) << node % WORD_BITS;
}

static uint32_t twig_of(const struct starts *starts, uint32_t node)
{
	struct starts word = starts[node / WORD_BITS];

	return word.before - 1 +
	       (uint32_t)__builtin_popcountll(word.bits << (WORD_BITS - 1 - node % WORD_BITS));
}

void op_tree_cut(const struct op_tree *tree, struct op_u32_vec *ends, struct op_twigs *ret)
{
	uint32_t word_count = tree->count / WORD_BITS + 1, first = 0;
	OP_AUTO_FREE struct starts *starts = op_calloc(word_count, sizeof(*starts));

	op_for_each (fork, &tree->forks) {
		mark(starts, fork->node);
		if (fork->key.parent < tree->count)
			mark(starts, fork->key.parent + 1);
	}
	op_for_each (end, ends)
		mark(starts, *end + 1);
	mark(starts, tree->count);
	for (uint32_t word = 1; word < word_count; word++)
		starts[word].before = starts[word - 1].before +
				      (uint32_t)__builtin_popcountll(starts[word - 1].bits);
	op_vec_reserve(ret, twig_of(starts, tree->count));
	for (uint32_t word = 0; word < word_count; word++)
		for (uint64_t bits = starts[word].bits; bits; bits &= bits - 1) {
			uint32_t next = word * WORD_BITS + (uint32_t)__builtin_ctzll(bits);

			if (!next)
				continue;
			uint32_t parent = op_tree_at(tree, first).parent;

			op_vec_push(ret, { parent < tree->count ? twig_of(starts, parent) : OP_NONE,
					   first, next - 1 });
			first = next;
		}
	op_for_each (end, ends)
		*end = twig_of(starts, *end);
}
