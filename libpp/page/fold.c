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
	struct op_twigs twigs;
	struct op_u32_vec ends; /* by leaf: its twig */
	float *weights; /* by twig: its shares of all the series, summed */
	uint32_t *frame_map; /* by frame: itself, or the frame that it was dropped into */
	uint32_t folded_frame;
	double cut; /* lighter nodes are folded */
};

struct ranked {
	float weight;
	uint32_t frame;
};

static void folder_init(struct folder *folder, struct pp_flame *flame, double threshold)
{
	*folder =
		(struct folder){ .flame = flame, .folded_frame = OP_NONE, .cut = threshold / 100 };
	op_vec_reserve(&folder->ends, flame->leaves.count);
	op_for_each (leaf, &flame->leaves)
		op_vec_push(&folder->ends, leaf->node);

	/* Node 0 and its children are always kept, so they are twigs of their own. */
	op_vec_push(&folder->ends, 0);
	if (flame->nodes.count > 1)
		op_vec_push(&folder->ends, 1);
	op_for_each (fork, &flame->nodes.forks)
		if (!fork->key.parent)
			op_vec_push(&folder->ends, fork->node);
	op_tree_cut(&flame->nodes, &folder->ends, &folder->twigs);

	float *weights = folder->weights = op_calloc(folder->twigs.count, sizeof(*weights));

	for (size_t i = 0; i < flame->leaves.count; i++) {
		const struct pp_flame_leaf *leaf = &flame->leaves.items[i];
		uint64_t whole = flame->series.items[leaf->series].amount.period;

		if (whole)
			weights[folder->ends.items[i]] += (float)leaf->amount.period / (float)whole;
	}
	for (size_t id = folder->twigs.count - 1; id; id--)
		weights[folder->twigs.items[id].parent] += weights[id];
	folder->frame_map = op_calloc(flame->frames.count, sizeof(*folder->frame_map));
	for (uint32_t id = 0; id < flame->frames.count; id++)
		folder->frame_map[id] = id;
}

static void folder_deinit(struct folder *folder)
{
	op_vec_deinit(&folder->twigs);
	op_vec_deinit(&folder->ends);
	free(folder->weights);
	free(folder->frame_map);
}

static uint32_t mapped_frame(const struct folder *folder, uint32_t node)
{
	return folder->frame_map[pp_flame_frame_at(folder->flame, node)];
}

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return OP_COMPARE(b->weight, a->weight) ?: OP_COMPARE(a->frame, b->frame);
}

static size_t size_of_name(const struct pp_flame_frame *frame)
{
	return strnlen(frame->name, PP_PAGE_MAX_NAME) + BYTES_BESIDE_NAME;
}

static bool names_fit(const struct pp_flame *flame)
{
	size_t bytes = 0;

	op_for_each (frame, &flame->frames)
		bytes += size_of_name(frame);
	return bytes <= MAX_NAME_BYTES;
}

static void drop_names(struct folder *folder)
{
	struct pp_flame *flame = folder->flame;
	uint32_t count = flame->frames.count;
	OP_AUTO_FREE struct ranked *ranks = op_calloc(count, sizeof(*ranks));
	size_t bytes = 0;

	for (uint32_t id = 0; id < count; id++)
		ranks[id].frame = id;
	for (size_t id = 0; id < folder->twigs.count; id++)
		for (uint32_t node = folder->twigs.items[id].first;
		     node <= folder->twigs.items[id].last; node++)
			ranks[pp_flame_frame_at(flame, node)].weight += folder->weights[id];
	qsort(ranks, count, sizeof(*ranks), compare_ranked);
	for (uint32_t i = 0; i < count; i++) {
		struct pp_flame_frame *frame = &flame->frames.items[ranks[i].frame];

		bytes += size_of_name(frame);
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

	for (size_t id = 0; id < folder->twigs.count; id++) {
		struct op_twig twig = folder->twigs.items[id];
		float own = ceilf(-log2f(folder->weights[id]) * GRADES_PER_HALVING);

		counts[own >= GRADE_COUNT ? GRADE_COUNT - 1 :
		       own > 0		  ? (unsigned)own :
					    0] += twig.last - twig.first + 1;
	}
	for (uint32_t kept = counts[0]; grade + 1 < GRADE_COUNT; grade++) {
		kept += counts[grade + 1];
		if (kept > MAX_KEPT)
			break;
	}
	return exp2(-(double)grade / GRADES_PER_HALVING);
}

static bool is_kept(const struct folder *folder, uint32_t twig)
{
	return !twig || !folder->twigs.items[twig].parent || folder->weights[twig] >= folder->cut;
}

/*
 * Moves the leaves into a new tree. A branch that is not kept becomes one node: the folded frame,
 * or if that is OP_NONE, its own first.
 */
static void rebuild(const struct folder *folder)
{
	struct pp_flame *flame = folder->flame;
	OP_AUTO_FREE uint32_t *ends = op_calloc(folder->twigs.count, sizeof(*ends));
	struct op_tree nodes = { 0 };

	op_tree_child(&nodes, OP_NONE, pp_flame_frame_at(flame, 0));
	for (uint32_t id = 1; id < folder->twigs.count; id++) {
		struct op_twig twig = folder->twigs.items[id];
		uint32_t end = ends[twig.parent];

		if (is_kept(folder, id))
			for (uint32_t node = twig.first; node <= twig.last; node++)
				end = op_tree_child(&nodes, end, mapped_frame(folder, node));
		else if (is_kept(folder, twig.parent))
			end = op_tree_child(&nodes, end,
					    folder->folded_frame == OP_NONE ?
						    mapped_frame(folder, twig.first) :
						    folder->folded_frame);
		ends[id] = end;
	}
	for (size_t i = 0; i < flame->leaves.count; i++) {
		struct pp_flame_leaf *leaf = &flame->leaves.items[i];

		leaf->node = ends[folder->ends.items[i]];
		leaf->frame = folder->frame_map[leaf->frame];
	}
	op_tree_deinit(&flame->nodes);
	flame->nodes = nodes;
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

/* By twig, with its descendants. */
static struct pp_amount *sum_twigs(const struct folder *folder, uint32_t series)
{
	const struct pp_flame *flame = folder->flame;
	struct pp_amount *totals = op_calloc(folder->twigs.count, sizeof(*totals));

	for (size_t i = 0; i < flame->leaves.count; i++)
		if (flame->leaves.items[i].series == series)
			pp_amount_add(&totals[folder->ends.items[i]],
				      flame->leaves.items[i].amount);
	for (size_t id = folder->twigs.count - 1; id; id--)
		pp_amount_add(&totals[folder->twigs.items[id].parent], totals[id]);
	return totals;
}

/* `links` is by twig. */
static void keep_totals(const struct folder *folder, const struct pp_flame_links *links,
			uint32_t series)
{
	struct pp_flame *flame = folder->flame;
	OP_AUTO_FREE struct pp_amount *totals = sum_twigs(folder, series);
	OP_AUTO_FREE uint32_t *frame_depths = op_calloc(flame->frames.count, sizeof(uint32_t));
	OP_AUTO_FREE uint32_t *image_depths = op_calloc(flame->images.count, sizeof(uint32_t));
	struct outermost frames = { frame_depths, op_calloc(flame->frames.count, sizeof(*totals)) };
	struct outermost images = { image_depths, op_calloc(flame->images.count, sizeof(*totals)) };
	bool is_entering = true;

	for (uint32_t id = links[0].first_child; id;) {
		struct op_twig twig = folder->twigs.items[id];

		for (uint32_t node = twig.first; is_entering && node <= twig.last; node++) {
			uint32_t frame = mapped_frame(folder, node);

			enter(&frames, frame, totals[id]);
			enter(&images, flame->frames.items[frame].image, totals[id]);
		}
		if (is_entering && links[id].first_child && totals[id].samples) {
			id = links[id].first_child;
			continue;
		}
		for (uint32_t node = twig.first; node <= twig.last; node++) {
			uint32_t frame = mapped_frame(folder, node);

			leave(&frames, frame);
			leave(&images, flame->frames.items[frame].image);
		}
		is_entering = links[id].next != 0;
		id = is_entering ? links[id].next : twig.parent;
	}
	flame->series.items[series].frame_totals = frames.sums;
	flame->series.items[series].image_totals = images.sums;
}

static void record_folding(const struct folder *folder)
{
	struct pp_flame *flame = folder->flame;

	op_for_each (leaf, &flame->leaves) {
		if (!is_kept(folder, folder->ends.items[leaf - flame->leaves.items])) {
			flame->series.items[leaf->series].folded += leaf->amount.samples;
			flame->folded_below = 100 * folder->cut;
		}
	}
	if (flame->folded_below == 0)
		return;

	OP_AUTO_FREE struct pp_flame_links *links = op_calloc(folder->twigs.count, sizeof(*links));

	for (uint32_t id = (uint32_t)folder->twigs.count - 1; id; id--) {
		struct op_twig twig = folder->twigs.items[id];

		links[id].next = links[twig.parent].first_child;
		links[twig.parent].first_child = id;
		if (!is_kept(folder, id))
			for (uint32_t node = twig.first; node <= twig.last; node++)
				flame->frames.items[mapped_frame(folder, node)].is_partial = true;
	}
	for (uint32_t series = 0; series < flame->series.count; series++)
		keep_totals(folder, links, series);
}

void pp_flame_fold(struct pp_flame *flame, double threshold)
{
	uint32_t folded_frame = pp_flame_frame(flame, PP_FLAME_FOLDED, 0, "[folded]");
	/* The totals have a place for every frame, so none may be added after them. */
	pp_flame_frame(flame, PP_FLAME_ASIDE, 0, "[folded]");
	OP_CLEANUP(folder_deinit) struct folder folder;

	folder_init(&folder, flame, threshold);
	folder.folded_frame = folded_frame;
	if (!names_fit(flame))
		drop_names(&folder);
	if (flame->nodes.count > MAX_NODES)
		folder.cut = fmax(folder.cut, choose_cut(&folder));
	record_folding(&folder);
	rebuild(&folder);
}

void pp_flame_trim(struct pp_flame *flame, double threshold)
{
	OP_CLEANUP(folder_deinit) struct folder folder;

	folder_init(&folder, flame, threshold);
	rebuild(&folder);
}

void pp_flame_set_aside(struct pp_flame *flame)
{
	uint32_t aside = pp_flame_frame(flame, PP_FLAME_ASIDE, 0, "[folded]");
	struct op_tree *nodes = &flame->nodes;

	for (size_t i = 0, count = flame->leaves.count; i < count; i++) {
		struct pp_flame_leaf leaf = flame->leaves.items[i];

		if (flame->frames.items[pp_flame_frame_at(flame, leaf.node)].role !=
		    PP_FLAME_FOLDED)
			continue;
		leaf.node = op_tree_child(nodes, op_tree_child(nodes, 0, leaf.group), aside);
		leaf.node = op_tree_child(nodes, leaf.node, leaf.frame);
		if (leaf.wait)
			leaf.node = op_tree_child(nodes, leaf.node, leaf.wait);
		op_vec_push(&flame->leaves, leaf);
	}
}
