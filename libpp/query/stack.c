#include "libpp/query/stack.h"

bool *pp_find_callers(const struct op_pack *pack)
{
	bool *is_caller = op_calloc(pack->locations.count, sizeof(*is_caller));

	for (uint32_t node = 0; node < pack->stacks.count; node++)
		is_caller[op_pack_node(pack, node).location] = true;
	return is_caller;
}

void pp_paths_deinit(struct pp_paths *paths)
{
	op_tree_deinit(&paths->nodes);
	op_vec_deinit(&paths->paths);
	op_vec_deinit(&paths->twigs);
	op_vec_deinit(&paths->ends);
}

struct labels {
	const uint32_t *by_function;
	uint32_t *by_location; /* NULL where a location may be several frames */
};

static inline uint32_t extend(struct pp_paths *paths, const struct pp_profile *profile,
			      struct labels labels, uint32_t node, uint32_t location)
{
	uint32_t count;

	if (labels.by_location)
		return op_tree_child(&paths->nodes, node, labels.by_location[location]);
	for (const struct pp_frame *frames = pp_frames_at(profile, location, &count); count--;)
		node = op_tree_child(&paths->nodes, node,
				     labels.by_function[frames[count].function]);
	return node;
}

static uint32_t *label_locations(const struct pp_profile *profile, const uint32_t *by_function)
{
	uint32_t *labels = op_calloc(profile->pack->locations.count, sizeof(*labels));

	for (uint32_t id = 0; id < profile->pack->locations.count; id++)
		labels[id] = by_function[pp_profile_function(profile, id)];
	return labels;
}

void pp_paths_add(struct pp_paths *paths, const struct pp_profile *profile, const uint32_t *labels,
		  uint32_t truncated_label)
{
	OP_AUTO_TABLE(struct pp_path) found = { 0 };
	OP_AUTO_FREE uint32_t *by_location =
		profile->inlined ? NULL : label_locations(profile, labels);
	struct labels both = { labels, by_location };
	OP_AUTO_TRAIL trail = { 0 };

	op_table_expect(&found, profile->pack->counts.count / 2);
	op_for_each (count, &profile->pack->counts) {
		size_t kept = op_trail_move(&trail, &profile->pack->stacks, count->callers);
		uint32_t node = kept ? trail.steps.items[kept - 1].value : OP_NONE;

		if (!kept && trail.top == OP_STACK_CUT)
			node = op_tree_child(&paths->nodes, OP_NONE, truncated_label);
		for (; kept < trail.steps.count; kept++)
			node = trail.steps.items[kept].value =
				extend(paths, profile, both, node, trail.steps.items[kept].label);
		node = extend(paths, profile, both, node, count->location);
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
