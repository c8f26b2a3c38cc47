/*
 * A profile's stacks, named. Inlined functions are frames where the profile's `inlined` says so.
 * All here needs a profile that has names.
 */
#ifndef PP_QUERY_STACK_H
#define PP_QUERY_STACK_H

#include "libpp/query/profile.h"

/* A location's frames as the profile shows them: the innermost first. */
static inline const struct pp_frame *pp_frames_at(const struct pp_profile *profile,
						  uint32_t location, uint32_t *ret_count)
{
	const struct pp_place *place = &profile->names->places.items[location];

	*ret_count = profile->inlined ? place->frame_count : 1;
	return &profile->names->frames.items[place->first_frame + place->frame_count - *ret_count];
}

/* By location: whether it is a caller on some stack. Free it. */
bool *pp_find_callers(const struct op_pack *pack);

#define PP_PREFETCHED_MISSES 5
#define PP_PREFETCHED_RUN 16

/*
 * The way up a stack misses the cache twice at each fork. This follows it for so many misses, and
 * has the next fetched. Called for each stack with 0, then 1 and so on, it never has to wait.
 */
static inline void pp_prefetch_stack(const struct op_pack *pack, uint32_t node, unsigned misses)
{
	const struct op_tree *stacks = &pack->stacks;

	for (; op_stack_is_node(node); misses -= 2) {
		if (!misses) {
			__builtin_prefetch(&stacks->codes[node]);
			return;
		}
		for (int steps = 0; stacks->codes[node] < OP_TREE_FORK; node--)
			if (++steps > PP_PREFETCHED_RUN)
				return;

		const struct op_tree_fork *fork =
			&stacks->forks.items[stacks->codes[node] - OP_TREE_FORK];

		if (misses == 1) {
			__builtin_prefetch(fork);
			return;
		}
		node = fork->key.parent;
	}
}

struct pp_path {
	uint32_t window, event, context;
	uint32_t node; /* of the sampled function */

	struct pp_amount amount;
};

/* Stacks by function alone, which makes far fewer. A zeroed one is empty. */
struct pp_paths {
	struct op_tree nodes; /* under OP_NONE */
	OP_VEC(struct pp_path) paths;
	/* Once it is cut. */
	struct op_twigs twigs;
	struct op_u32_vec ends; /* by path: the twig that ends with its node */
};

void pp_paths_deinit(struct pp_paths *paths);

/* Appends a profile's. `labels` is by function, and those that have one label are one. */
void pp_paths_add(struct pp_paths *paths, const struct pp_profile *profile, const uint32_t *labels,
		  uint32_t truncated_label);
void pp_paths_cut(struct pp_paths *paths);

/* These two take PP_TRUNCATED too, whose image is OP_NONE. */
const char *pp_function_name(const struct pp_profile *profile, uint32_t function);
uint32_t pp_function_image(const struct pp_profile *profile, uint32_t function);

#endif
