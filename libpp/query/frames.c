#include "libpp/query/frames.h"

#include <inttypes.h>

#include "libop/base/text.h"

/* What becomes of a stored node. */
struct fate {
	uint32_t node; /* the new node that ends as this one does, or an OP_STACK_ value */
	uint32_t without; /* the same without this frame, if it is native */
	uint32_t scripts; /* the same with only the script frames */
};

struct rewriter {
	const struct op_pack *pack;
	enum pp_frames frames;
	struct fate *fates;
	struct op_tree nodes;
};

const char *const pp_frames_names[] = { "mixed", "script", "native", NULL };

bool pp_has_scripts(const struct op_pack *pack)
{
	op_for_each (image, &pack->images)
		if (image->kind == OP_IMAGE_SCRIPT)
			return true;
	return false;
}

static bool has_java(const struct op_pack *pack)
{
	op_for_each (image, &pack->images)
		if (image->kind == OP_IMAGE_SCRIPT &&
		    (op_ends_with(image->name, ".java") || !strcmp(image->name, "[JVM]")))
			return true;
	return false;
}

void pp_note_approximate_frames(const struct op_pack *pack, struct op_notifier notifier)
{
	uint64_t inlined = op_pack_total(pack, OP_NONE, OP_SCRIPT_INLINED);

	if (op_pack_total(pack, OP_NONE, OP_SCRIPT_APPROXIMATE))
		op_notify(notifier, OP_INFO,
			  "script frames are approximate, as they were read just after each "
			  "sample; record as root for exact ones");
	if (inlined)
		op_notify(
			notifier, OP_INFO,
			"the innermost inlined functions are approximate in %" PRIu64 " of %" PRIu64
			" samples, where a JIT did not record them%s",
			inlined, op_pack_total(pack, OP_NONE, OP_STORED),
			has_java(pack) ?
				"; a JVM does with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints" :
				"");
}

static bool is_script(const struct op_pack *pack, uint32_t location)
{
	return pack->images.items[pack->locations.items[location].image].kind == OP_IMAGE_SCRIPT;
}

static bool is_dispatch(const struct op_pack *pack, uint32_t location)
{
	return !strcmp(pack->images.items[pack->locations.items[location].image].name,
		       OP_DISPATCH_NAME);
}

static struct fate fate_under(struct rewriter *rewriter, uint32_t parent, uint32_t location)
{
	struct fate above = op_stack_is_node(parent) ? rewriter->fates[parent] :
						       (struct fate){ parent, parent, parent };

	if (!is_script(rewriter->pack, location))
		return (struct fate){ op_tree_child(&rewriter->nodes, above.node, location),
				      above.node, above.scripts };
	if (rewriter->frames == PP_FRAMES_NATIVE)
		return above;
	if (is_dispatch(rewriter->pack, location))
		return (struct fate){ above.without, above.without, above.scripts };

	uint32_t caller = rewriter->frames == PP_FRAMES_SCRIPT ? above.scripts : above.without;
	uint32_t node = op_tree_child(&rewriter->nodes, caller, location);

	return (struct fate){ node, node, node };
}

static void move_count(struct rewriter *rewriter, struct op_count *count)
{
	if (count->callers == OP_STACK_UNRECORDED)
		return;

	struct fate fate = fate_under(rewriter, count->callers, count->location);
	uint32_t leaf = rewriter->frames == PP_FRAMES_SCRIPT && op_stack_is_node(fate.scripts) ?
				fate.scripts :
				fate.node;

	count->callers = op_stack_is_node(leaf) ? op_tree_at(&rewriter->nodes, leaf).parent : leaf;
	if (op_stack_is_node(leaf))
		count->location = op_tree_at(&rewriter->nodes, leaf).label;
}

/* Reports list the images of all nodes, so only those that a count leads to are kept. */
static void keep_used_nodes(const struct rewriter *rewriter, struct op_pack *pack)
{
	const struct op_tree *nodes = &rewriter->nodes;
	OP_AUTO_FREE bool *is_used = op_calloc(rewriter->nodes.count, sizeof(*is_used));
	OP_AUTO_FREE uint32_t *ids = op_calloc(rewriter->nodes.count, sizeof(*ids));
	OP_AUTO_FREE struct op_count *counts =
		op_memdup(pack->counts.items, pack->counts.count * sizeof(*counts));
	uint32_t count_total = pack->counts.count;

	op_for_each (count, &pack->counts)
		for (uint32_t node = count->callers; op_stack_is_node(node) && !is_used[node];
		     node = op_tree_at(nodes, node).parent)
			is_used[node] = true;
	op_tree_deinit(&pack->stacks);
	op_table_clear(&pack->counts);
	for (uint32_t i = 0; i < rewriter->nodes.count; i++) {
		uint32_t parent = op_tree_at(nodes, i).parent;

		if (is_used[i])
			ids[i] =
				op_pack_stack(pack, op_stack_is_node(parent) ? ids[parent] : parent,
					      op_tree_at(nodes, i).label);
	}
	for (struct op_count *count = counts; count < counts + count_total; count++) {
		if (op_stack_is_node(count->callers))
			count->callers = ids[count->callers];
		op_pack_count(pack, count);
	}
}

/* A flat profile may keep a method and its address as a stack of two, which was never cut. */
static bool is_flat(const struct op_pack *pack)
{
	for (enum op_counter end = OP_STACK_WHOLE; end <= OP_STACK_SKID; end++)
		if (op_pack_total(pack, OP_NONE, end))
			return false;
	return op_pack_total(pack, OP_NONE, OP_SCRIPT_WHOLE) ||
	       op_pack_total(pack, OP_NONE, OP_SCRIPT_INLINED);
}

void pp_choose_frames(struct op_pack *pack, enum pp_frames frames)
{
	if (frames == PP_FRAMES_STORED || !pack->stacks.count || !pp_has_scripts(pack))
		return;

	OP_AUTO_FREE struct fate *fates = op_calloc(pack->stacks.count, sizeof(*fates));
	struct rewriter rewriter = { pack, frames, fates };

	for (uint32_t i = 0; i < pack->stacks.count; i++)
		fates[i] = fate_under(&rewriter, op_pack_node(pack, i).parent,
				      op_pack_node(pack, i).location);

	bool keeps_callers = !is_flat(pack);

	op_for_each (count, &pack->counts) {
		move_count(&rewriter, count);
		if (!keeps_callers)
			count->callers = OP_STACK_UNRECORDED;
	}
	keep_used_nodes(&rewriter, pack);
	op_tree_deinit(&rewriter.nodes);
}
