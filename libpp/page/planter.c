#include "libpp/page/planter.h"

void pp_stack_batch_deinit(struct pp_stack_batch *batch)
{
	op_vec_deinit(&batch->changes);
	op_vec_deinit(&batch->frames);
}

static struct op_u32_vec *trail_of(struct pp_planter *planter, uint32_t trail)
{
	while (planter->trails.count <= trail)
		op_vec_push(&planter->trails, { 0 });
	return &planter->trails.items[trail];
}

void pp_planter_add(struct pp_planter *planter, struct pp_stack_batch *batch)
{
	/* These are copies, because the other thread writes beside the originals. */
	const struct pp_stack_batch own = *batch;
	struct pp_planter local = *planter;
	struct op_tree tree = *planter->tree;
	size_t first = 0;

	op_for_each (change, &own.changes) {
		struct op_u32_vec *nodes = trail_of(&local, change->trail);
		const uint32_t *frames = own.frames.items + first;
		size_t count = change->end - first;
		uint32_t node = change->kept ? nodes->items[change->kept - 1] : 0;

		op_vec_reserve(nodes, change->kept + count);
		for (size_t i = 0; i < count; i++) {
			node = op_tree_child(&tree, node,
					     frames[local.is_inverted ? count - 1 - i : i]);
			nodes->items[change->kept + i] = node;
		}
		*change->node = node;
		first = change->end;
	}
	*planter = local;
	*planter->tree = tree;
	batch->changes.count = batch->frames.count = 0;
}

void pp_planter_deinit(struct pp_planter *planter)
{
	op_for_each (nodes, &planter->trails)
		op_vec_deinit(nodes);
	op_vec_deinit(&planter->trails);
}
