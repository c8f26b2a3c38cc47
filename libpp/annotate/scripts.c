#include "libpp/annotate/scripts.h"

bool pp_ran_scripts(const struct pp_profile *profile)
{
	const struct op_pack *pack = profile->pack;
	bool has_stacks = op_pack_total(pack, OP_NONE, OP_STACK_WHOLE) ||
			  op_pack_total(pack, OP_NONE, OP_STACK_DEPTH);

	return has_stacks && (op_pack_total(pack, OP_NONE, OP_SCRIPT_WHOLE) ||
			      op_pack_total(pack, OP_NONE, OP_SCRIPT_APPROXIMATE) ||
			      op_pack_total(pack, OP_NONE, OP_SCRIPT_DEPTH));
}

static bool has_source(const struct pp_profile *profile, uint32_t location)
{
	const struct pp_names *names = profile->names;

	return names->frames.items[names->places.items[location].first_frame].file;
}

static void move_to_script(const struct pp_profile *profile, struct op_tree_node caller,
			   struct op_count *count)
{
	const struct op_image *image =
		&profile->pack->images.items[pp_profile_image(profile, caller.label)];

	if (image->kind == OP_IMAGE_SCRIPT && !has_source(profile, count->location)) {
		count->location = caller.label;
		count->callers = caller.parent;
	}
}

void pp_credit_script_lines(struct pp_profile *profile)
{
	struct op_pack *pack = profile->pack;
	uint32_t count_total = pack->counts.count;
	/* By node: the innermost that has a source, from it outward. A parent comes first. */
	OP_AUTO_FREE uint32_t *nearest = op_calloc(pack->stacks.count + 1, sizeof(*nearest));
	OP_AUTO_FREE struct op_count *counts =
		op_memdup(pack->counts.items, count_total * sizeof(*counts));

	for (uint32_t i = 0; i < pack->stacks.count; i++) {
		struct op_tree_node node = op_tree_at(&pack->stacks, i);

		nearest[i] = op_stack_is_node(node.parent) ? nearest[node.parent] : OP_NONE;
		if (has_source(profile, node.label))
			nearest[i] = i;
	}
	op_table_clear(&pack->counts);
	for (struct op_count *count = counts; count < counts + count_total; count++) {
		if (op_stack_is_node(count->callers) && nearest[count->callers] != OP_NONE)
			move_to_script(profile, op_tree_at(&pack->stacks, nearest[count->callers]),
				       count);
		op_pack_count(pack, count);
	}
}
