/*
 * Where the calls of a function return to. A function that ends in a jump through a pointer or to
 * another library returns by an instruction that cannot be found, but it still comes back to the
 * instruction after its call. That can be probed, if the call is a direct one in the same image.
 */
#ifndef PR_LANDINGS_H
#define PR_LANDINGS_H

#include "libprobe/find/image.h"

struct pr_branch {
	uint64_t next; /* the address after it */
	uint32_t earlier; /* the one before it with the same target, or OP_NONE */
	bool is_call;
};

struct pr_branch_target {
	uint64_t address;
	uint32_t last; /* of its branches */
};

/* An image's direct calls and jumps to functions. Starts as { image }, and is read on first use. */
struct pr_branches {
	struct pr_image *image;
	bool were_read;
	OP_VEC(struct pr_branch) all;
	OP_TABLE(struct pr_branch_target) targets;
};

void pr_branches_deinit(struct pr_branches *branches);

/*
 * Appends the addresses after the calls of the function at `entry`, and after those of the
 * functions that end in a tail call of it. Each begins an instruction. There are a few hundred at
 * most.
 */
void pr_landings_find(struct pr_branches *branches, uint64_t entry, struct op_u64_vec *ret);

#endif
