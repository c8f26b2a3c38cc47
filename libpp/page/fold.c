#include "libpp/page/fold.h"

#include <math.h>

#define MAX_NODES 250000
/* Of a larger tree; each may gain a folded child. */
#define MAX_KEPT 80000
#define MAX_NAME_BYTES 2000000
#define BYTES_BESIDE_NAME 24
#define GRADES_PER_HALVING 4
#define GRADE_COUNT 256

struct folder {
	struct pp_flame *flame;
	float *weights; /* by node: its shares of all the series, summed */
	uint32_t *frame_map; /* by frame: itself, or the frame that it was dropped into */
	uint32_t folded_frame;
	double cut; /* lighter nodes are folded */
};

struct ranked {
	float weight;
	uint32_t frame;
};

static float *weigh(const struct pp_flame *flame)
{
	float *weights = op_calloc(flame->nodes.count, sizeof(*weights));

	op_for_each (leaf, &flame->leaves) {
		uint64_t whole = flame->series.items[leaf->series].amount.period;

		if (whole)
			weights[leaf->node] += (float)leaf->amount.period / (float)whole;
	}
	for (uint32_t id = flame->nodes.count - 1; id; id--)
		weights[flame->nodes.items[id].parent] += weights[id];
	return weights;
}

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return OP_COMPARE(b->weight, a->weight) ?: OP_COMPARE(a->frame, b->frame);
}

static void drop_names(struct folder *folder)
{
	struct pp_flame *flame = folder->flame;
	uint32_t count = flame->frames.count;
	OP_AUTO_FREE struct ranked *ranks = op_calloc(count, sizeof(*ranks));
	size_t bytes = 0;

	for (uint32_t id = 0; id < count; id++)
		ranks[id].frame = folder->frame_map[id] = id;
	for (uint32_t id = 0; id < flame->nodes.count; id++)
		ranks[flame->nodes.items[id].frame].weight += folder->weights[id];
	qsort(ranks, count, sizeof(*ranks), compare_ranked);
	for (uint32_t i = 0; i < count; i++) {
		struct pp_flame_frame *frame = &flame->frames.items[ranks[i].frame];

		bytes += strnlen(frame->name, PP_PAGE_MAX_NAME) + BYTES_BESIDE_NAME;
		if (bytes <= MAX_NAME_BYTES || frame->role < PP_FLAME_FUNCTION)
			continue;
		frame->is_dropped = true;
		flame->dropped_names++;
		folder->frame_map[ranks[i].frame] =
			pp_flame_frame(flame, PP_FLAME_OTHERS, frame->image, "[other functions]");
	}
}

/* The least weight, among the grades, at which no more than MAX_KEPT nodes are left. */
static double choose_cut(const struct folder *folder)
{
	uint32_t counts[GRADE_COUNT] = { 0 };
	unsigned grade = 0;

	for (uint32_t id = 0; id < folder->flame->nodes.count; id++) {
		float own = ceilf(-log2f(folder->weights[id]) * GRADES_PER_HALVING);

		counts[own >= GRADE_COUNT ? GRADE_COUNT - 1 : own > 0 ? (unsigned)own : 0]++;
	}
	for (uint32_t kept = counts[0]; grade + 1 < GRADE_COUNT; grade++) {
		kept += counts[grade + 1];
		if (kept > MAX_KEPT)
			break;
	}
	return exp2(-(double)grade / GRADES_PER_HALVING);
}

static bool is_kept(const struct folder *folder, uint32_t id)
{
	return !id || !folder->flame->nodes.items[id].parent || folder->weights[id] >= folder->cut;
}

/* Moves the leaves into a new tree, which is returned. */
static struct pp_flame_nodes rebuild(const struct folder *folder)
{
	struct pp_flame *flame = folder->flame;
	OP_AUTO_FREE uint32_t *node_map = op_calloc(flame->nodes.count, sizeof(*node_map));
	struct pp_flame_nodes nodes;

	pp_flame_nodes_init(&nodes);
	for (uint32_t id = 1; id < flame->nodes.count; id++) {
		struct pp_flame_node node = flame->nodes.items[id];
		uint32_t parent = node_map[node.parent];
		uint32_t frame =
			is_kept(folder, id) ? folder->frame_map[node.frame] : folder->folded_frame;

		node_map[id] = is_kept(folder, node.parent) ?
				       pp_flame_child(&nodes, parent, frame) :
				       parent;
	}
	op_for_each (leaf, &flame->leaves) {
		leaf->node = node_map[leaf->node];
		leaf->frame = folder->frame_map[leaf->frame];
	}
	return nodes;
}

/* Sums totals so that a sample counts once for a key, however often that is on its stack. */
struct outermost {
	uint32_t *depths;
	struct pp_amount *sums;
};

static void enter(struct outermost *keys, uint32_t key, struct pp_amount amount)
{
	if (key != OP_NONE && !keys->depths[key]++)
		pp_amount_add(&keys->sums[key], amount);
}

static void leave(struct outermost *keys, uint32_t key)
{
	if (key != OP_NONE)
		keys->depths[key]--;
}

static void keep_totals(const struct folder *folder, const struct pp_flame_links *links,
			uint32_t series)
{
	struct pp_flame *flame = folder->flame;
	OP_AUTO_FREE struct pp_amount *totals = pp_flame_totals(flame, series);
	OP_AUTO_FREE uint32_t *frame_depths = op_calloc(flame->frames.count, sizeof(uint32_t));
	OP_AUTO_FREE uint32_t *image_depths = op_calloc(flame->images.count, sizeof(uint32_t));
	struct outermost frames = { frame_depths, op_calloc(flame->frames.count, sizeof(*totals)) };
	struct outermost images = { image_depths, op_calloc(flame->images.count, sizeof(*totals)) };
	bool is_entering = true;

	for (uint32_t id = links[0].first_child; id;) {
		uint32_t frame = folder->frame_map[flame->nodes.items[id].frame];

		if (is_entering) {
			enter(&frames, frame, totals[id]);
			enter(&images, flame->frames.items[frame].image, totals[id]);
			if (links[id].first_child && totals[id].samples) {
				id = links[id].first_child;
				continue;
			}
		}
		leave(&frames, frame);
		leave(&images, flame->frames.items[frame].image);
		is_entering = links[id].next != 0;
		id = is_entering ? links[id].next : flame->nodes.items[id].parent;
	}
	flame->series.items[series].frame_totals = frames.sums;
	flame->series.items[series].image_totals = images.sums;
}

static void record_folding(const struct folder *folder)
{
	struct pp_flame *flame = folder->flame;

	op_for_each (leaf, &flame->leaves) {
		if (!is_kept(folder, leaf->node)) {
			flame->series.items[leaf->series].folded += leaf->amount.samples;
			flame->folded_below = 100 * folder->cut;
		}
	}
	if (flame->folded_below == 0)
		return;

	OP_AUTO_FREE struct pp_flame_links *links = pp_flame_link(flame);

	for (uint32_t id = 1; id < flame->nodes.count; id++)
		if (!is_kept(folder, id))
			flame->frames.items[folder->frame_map[flame->nodes.items[id].frame]]
				.is_partial = true;
	for (uint32_t series = 0; series < flame->series.count; series++)
		keep_totals(folder, links, series);
}

void pp_flame_fold(struct pp_flame *flame, double threshold)
{
	uint32_t folded_frame = pp_flame_frame(flame, PP_FLAME_FOLDED, 0, "[folded]");
	/* The totals have a place for every frame, so none may be added after them. */
	pp_flame_frame(flame, PP_FLAME_ASIDE, 0, "[folded]");
	OP_AUTO_FREE float *weights = weigh(flame);
	OP_AUTO_FREE uint32_t *frame_map = op_calloc(flame->frames.count, sizeof(uint32_t));
	struct folder folder = { flame, weights, frame_map, folded_frame, threshold / 100 };

	drop_names(&folder);
	if (flame->nodes.count > MAX_NODES)
		folder.cut = fmax(folder.cut, choose_cut(&folder));
	record_folding(&folder);

	struct pp_flame_nodes nodes = rebuild(&folder);

	pp_flame_nodes_deinit(&flame->nodes);
	flame->nodes = nodes;
}

void pp_flame_set_aside(struct pp_flame *flame)
{
	uint32_t aside = pp_flame_frame(flame, PP_FLAME_ASIDE, 0, "[folded]");
	struct pp_flame_nodes *nodes = &flame->nodes;

	for (size_t i = 0, count = flame->leaves.count; i < count; i++) {
		struct pp_flame_leaf leaf = flame->leaves.items[i];

		if (flame->frames.items[nodes->items[leaf.node].frame].role != PP_FLAME_FOLDED)
			continue;
		leaf.node = pp_flame_child(nodes, pp_flame_child(nodes, 0, leaf.group), aside);
		leaf.node = pp_flame_child(nodes, leaf.node, leaf.frame);
		if (leaf.wait)
			leaf.node = pp_flame_child(nodes, leaf.node, leaf.wait);
		op_vec_push(&flame->leaves, leaf);
	}
}
