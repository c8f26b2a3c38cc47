#include "libop/base/tree.h"
#include "tests/unit/test.h"

enum { STACKS = 3000, MAX_DEPTH = 12 };

union plain_tree OP_TABLE_BODY(struct op_tree_node);

static uint32_t draw(uint32_t *seed, uint32_t limit)
{
	++*seed;
	return op_table_hash(seed, sizeof(*seed)) % limit;
}

/* Adds the same stacks to both, under two tops, and with some labels too large for a code. */
static void grow_both(struct op_tree *tree, union plain_tree *plain, struct op_u32_vec *ends)
{
	uint32_t seed = 0;

	for (int stack = 0; stack < STACKS; stack++) {
		uint32_t node = OP_NONE - draw(&seed, 2);

		for (uint32_t depth = 1 + draw(&seed, MAX_DEPTH); depth; depth--) {
			uint32_t label = draw(&seed, 20) ? draw(&seed, 3) : OP_TREE_FORK + 1;
			uint32_t expected = op_set_id(plain, { node, label });

			node = op_tree_child(tree, node, label);
			assert_int_equal(node, expected);
		}
		op_vec_push(ends, node);
	}
}

TEST(a_tree_numbers_its_nodes_as_a_table_would)
{
	OP_CLEANUP(op_table_deinit) union plain_tree plain = { 0 };
	OP_AUTO_FREE struct op_u32_vec ends = { 0 };
	OP_AUTO_TREE tree = { 0 };

	grow_both(&tree, &plain, &ends);
	assert_int_equal(tree.count, plain.count);
	for (uint32_t node = 0; node < tree.count; node++) {
		assert_int_equal(op_tree_at(&tree, node).parent, plain.items[node].parent);
		assert_int_equal(op_tree_at(&tree, node).label, plain.items[node].label);
	}
}

TEST(a_stack_makes_one_fork_however_deep_it_is)
{
	OP_AUTO_TREE tree = { 0 };

	for (uint32_t stack = 0; stack < 10; stack++)
		for (uint32_t depth = 0, node = OP_NONE; depth < 100; depth++)
			node = op_tree_child(&tree, node, depth < 5 ? 0 : stack);
	assert_int_equal(tree.count, 5 + 10 * 95);
	assert_int_equal(tree.forks.count, 10);
}

TEST(a_trail_keeps_just_the_steps_that_two_ways_share)
{
	OP_CLEANUP(op_table_deinit) union plain_tree plain = { 0 };
	OP_AUTO_FREE struct op_u32_vec ends = { 0 };
	OP_AUTO_TREE tree = { 0 };
	OP_AUTO_TRAIL trail = { 0 };
	uint32_t last[MAX_DEPTH];
	size_t last_count = 0;

	grow_both(&tree, &plain, &ends);
	op_for_each (end, &ends) {
		size_t kept = op_trail_move(&trail, &tree, *end);
		uint32_t node = *end;

		for (size_t i = trail.steps.count; i--; node = plain.items[node].parent) {
			assert_int_equal(trail.steps.items[i].node, node);
			assert_int_equal(trail.steps.items[i].label, plain.items[node].label);
			assert_int_equal(i < kept, i < last_count && last[i] == node);
			assert_true(i >= kept || trail.steps.items[i].value == node + 1);
			trail.steps.items[i].value = node + 1;
			last[i] = node;
		}
		assert_int_equal(trail.top, node);
		last_count = trail.steps.count;
	}
	assert_int_equal(op_trail_move(&trail, &tree, OP_NONE - 2), 0);
	assert_int_equal(trail.steps.count, 0);
	assert_int_equal(trail.top, OP_NONE - 2);
}

TEST(twigs_cover_a_tree_and_end_where_asked)
{
	OP_CLEANUP(op_table_deinit) union plain_tree plain = { 0 };
	OP_AUTO_FREE struct op_u32_vec ends = { 0 };
	OP_AUTO_FREE struct op_twigs twigs = { 0 };
	OP_AUTO_TREE tree = { 0 };
	uint32_t next = 0;

	op_tree_cut(&tree, &ends, &twigs);
	assert_int_equal(twigs.count, 0);
	grow_both(&tree, &plain, &ends);
	OP_AUTO_FREE uint32_t *nodes = op_memdup(ends.items, ends.count * sizeof(*nodes));

	op_tree_cut(&tree, &ends, &twigs);
	for (size_t i = 0; i < ends.count; i++)
		assert_int_equal(twigs.items[ends.items[i]].last, nodes[i]);
	op_for_each (twig, &twigs) {
		uint32_t parent = plain.items[twig->first].parent;

		assert_int_equal(twig->first, next);
		if (parent < tree.count)
			assert_int_equal(twigs.items[twig->parent].last, parent);
		else
			assert_int_equal(twig->parent, OP_NONE);
		for (next++; next <= twig->last; next++)
			assert_int_equal(plain.items[next].parent, next - 1);
	}
	assert_int_equal(next, tree.count);
	assert_true(twigs.count < tree.count);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_tree_numbers_its_nodes_as_a_table_would),
		cmocka_unit_test(a_stack_makes_one_fork_however_deep_it_is),
		cmocka_unit_test(a_trail_keeps_just_the_steps_that_two_ways_share),
		cmocka_unit_test(twigs_cover_a_tree_and_end_where_asked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
