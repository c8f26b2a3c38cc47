#include "libpp/query/stack.h"

void pp_paths_deinit(struct pp_paths *paths)
{
	op_tree_deinit(&paths->nodes);
	op_vec_deinit(&paths->paths);
	op_vec_deinit(&paths->twigs);
	op_vec_deinit(&paths->ends);
}

static inline uint32_t extend(struct pp_paths *paths, const struct pp_profile *profile,
			      const uint32_t *labels, uint32_t node, uint32_t location)
{
	uint32_t count;
	const struct pp_frame *frames = pp_frames_at(profile, location, &count);

	while (count--)
		node = op_tree_child(&paths->nodes, node, labels[frames[count].function]);
	return node;
}

void pp_paths_add(struct pp_paths *paths, const struct pp_profile *profile, const uint32_t *labels,
		  uint32_t truncated_label)
{
	OP_AUTO_TABLE(struct pp_path) found = { 0 };
	OP_AUTO_TRAIL trail = { 0 };

	op_table_expect(&found, profile->pack->counts.count / 2);
	op_for_each (count, &profile->pack->counts) {
		size_t kept = op_trail_move(&trail, &profile->pack->stacks, count->callers);
		uint32_t node = kept ? trail.steps.items[kept - 1].value : OP_NONE;

		if (!kept && trail.top == OP_STACK_CUT)
			node = op_tree_child(&paths->nodes, OP_NONE, truncated_label);
		for (; kept < trail.steps.count; kept++)
			node = trail.steps.items[kept].value =
				extend(paths, profile, labels, node, trail.steps.items[kept].label);
		node = extend(paths, profile, labels, node, count->location);
		pp_amount_add(&op_table_row(&found, amount,
					    { count->window, count->event, count->context, node })
				       ->amount,
			      pp_amount_of(count));
	}
	op_vec_reserve(&paths->paths, paths->paths.count + found.count);
	op_for_each (path, &found)
		op_vec_push(&paths->paths, *path);
}

void pp_paths_cut(struct pp_paths *paths)
{
	op_for_each (path, &paths->paths)
		op_vec_push(&paths->ends, path->node);
	op_tree_cut(&paths->nodes, &paths->ends, &paths->twigs);
}

const char *pp_function_name(const struct pp_profile *profile, uint32_t function)
{
	return function == PP_TRUNCATED ? PP_TRUNCATED_NAME :
					  profile->names->functions.items[function].name;
}

uint32_t pp_function_image(const struct pp_profile *profile, uint32_t function)
{
	return function == PP_TRUNCATED ? OP_NONE : profile->names->functions.items[function].image;
}
