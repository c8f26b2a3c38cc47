/*
 * A profile's stacks, named. pp_stack is one count's, with locations and lines; pp_paths is all of
 * them by function alone, which makes far fewer. Inlined functions are frames where the profile's
 * `inlined` says so. Both need a profile that has names.
 */
#ifndef PP_QUERY_STACK_H
#define PP_QUERY_STACK_H

#include "libpp/query/profile.h"

struct pp_step {
	uint32_t location;
	uint32_t function;
	/* Its line: without `inlined`, that of the outermost call if the code was inlined. */
	const struct pp_frame *frame;
};

/* A zeroed one is empty, and one may be filled many times. */
struct pp_stack {
	OP_VEC(struct pp_step) steps; /* the sampled function first, the root last */
	bool truncated; /* the root is not the last step: show PP_TRUNCATED_NAME beyond it */
};
#define PP_AUTO_STACK OP_AUTO_FREE struct pp_stack

void pp_stack_fill(struct pp_stack *stack, const struct pp_profile *profile,
		   const struct op_count *count);

struct pp_path_node {
	uint32_t parent; /* an earlier node, or OP_NONE */
	uint32_t function; /* as the profile's identity numbers it; at a root, maybe PP_TRUNCATED */
};

struct pp_path {
	uint32_t window, event, context;
	uint32_t node; /* of the sampled function */

	struct pp_amount amount;
};

struct pp_paths {
	OP_TABLE(struct pp_path_node) nodes;
	OP_TABLE(struct pp_path) paths;
};

struct pp_paths *pp_paths_create(const struct pp_profile *profile);
void pp_paths_destroy(struct pp_paths *paths);
OP_DEFINE_AUTO(pp_paths)

/* Replaces `ret` with a path's functions: the sampled one first, the root last. */
void pp_paths_functions(const struct pp_paths *paths, uint32_t node, struct op_u32_vec *ret);

/* These two take PP_TRUNCATED too, whose image is OP_NONE. */
const char *pp_function_name(const struct pp_profile *profile, uint32_t function);
uint32_t pp_function_image(const struct pp_profile *profile, uint32_t function);

#endif
