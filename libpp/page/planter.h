/*
 * Puts stacks of frames into a tree. That mostly waits for memory, and so does finding the frames,
 * so a flame graph's builder lists one batch of stacks while another thread plants the one before.
 */
#ifndef PP_PAGE_PLANTER_H
#define PP_PAGE_PLANTER_H

#include "libop/base/tree.h"

/* A stack, told by how it differs from the last one on the same trail. */
struct pp_stack_change {
	uint32_t trail; /* a small number */
	uint32_t kept; /* so many outer frames stay */
	size_t end; /* of the frames that follow those, in the batch */
	uint32_t *node; /* is given the node of its last frame */
};

struct pp_stack_batch {
	OP_VEC(struct pp_stack_change) changes;
	struct op_u32_vec frames; /* each stack's outermost first */
};

void pp_stack_batch_deinit(struct pp_stack_batch *batch);

struct pp_planter {
	struct op_tree *tree; /* stacks go under its node 0 */
	bool is_inverted; /* they go in from their innermost frames, so none may keep any */
	OP_VEC(struct op_u32_vec) trails; /* the nodes of each one's last stack */
};

/* Empties the batch. */
void pp_planter_add(struct pp_planter *planter, struct pp_stack_batch *batch);
void pp_planter_deinit(struct pp_planter *planter);

#endif
