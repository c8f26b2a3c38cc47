/*
 * What a flame graph is drawn from: one tree of frames for every event and both sides of a
 * difference, and the samples that end at each node. Node 0 is everything; its children are the
 * groups; under those come stacks from their roots or, for samples with none, images and functions.
 * A wait's stack has one frame more, which says its kind, under the function that it counts for.
 * A parent's id is less than its children's. Names are raw bytes, mostly the profiles' own.
 */
#ifndef PP_PAGE_TREE_H
#define PP_PAGE_TREE_H

#include "libpp/format/report.h"

/* web/data.js lists these two in the same order. */
enum pp_code_kind { PP_CODE_PROGRAM, PP_CODE_LIBRARY, PP_CODE_KERNEL, PP_CODE_JIT, PP_CODE_OTHER };

enum pp_flame_role {
	PP_FLAME_ALL,
	PP_FLAME_GROUP,
	PP_FLAME_IMAGE,
	PP_FLAME_TRUNCATED,
	PP_FLAME_FOLDED, /* the rare branches of its parent */
	PP_FLAME_ASIDE, /* see pp_flame_set_aside() */
	PP_FLAME_WAIT, /* its identity is an enum pp_state */
	PP_FLAME_OTHERS, /* the functions of an image whose names did not fit */
	PP_FLAME_FUNCTION,
	PP_FLAME_INLINED,
};

struct pp_flame_image {
	uint32_t identity;

	enum pp_code_kind kind;
	struct pp_label label;
};

struct pp_flame_frame {
	uint32_t role, identity;

	const char *name;
	uint32_t image; /* in the tree's images, or OP_NONE */
	uint32_t function; /* in the new profile, or OP_NONE */
	bool is_dropped; /* it became one of PP_FLAME_OTHERS, and no node has it */
	bool is_partial; /* some calls through it were folded */
};

struct pp_flame_leaf {
	uint32_t node, series;
	uint32_t count, window, run; /* of its own profile */
	uint32_t group; /* its frame */
	uint32_t frame; /* of the function that it counts for */
	uint32_t wait; /* its PP_FLAME_WAIT frame, or 0 */
	struct pp_amount amount;
};

/* One event on one side. Series `column * sides` is the new side, and the next is the old. */
struct pp_flame_series {
	struct pp_amount amount;
	uint64_t unnamed, truncated, folded; /* samples */
	uint32_t event; /* in its own profile; OP_NONE where the old side lacks it */
	/* Only once stacks were folded: the totals as they were, by frame and by image. */
	struct pp_amount *frame_totals, *image_totals;
};

struct pp_flame {
	OP_TABLE(struct pp_flame_image) images;
	OP_TABLE(struct pp_flame_frame) frames;
	struct op_tree nodes; /* whose labels are frames */
	OP_VEC(struct pp_flame_leaf) leaves; /* several may share a node */
	size_t new_leaf_count; /* the first so many are the new profile's */
	OP_VEC(struct pp_flame_series) series;
	uint32_t sides;
	uint32_t runs; /* the sessions of the side of a difference that has more; else 1 */
	struct op_interner strings; /* the names that no profile has */
	struct op_u32_vec function_frames; /* by function of the new profile; or OP_NONE */
	double folded_below; /* percent; 0 if no stack was folded */
	uint32_t dropped_names;
};

/* The `prepare` of both formats. */
struct op_error *pp_flame_prepare(struct pp_view *view, struct pp_options *options);

/* If it is inverted, the sampled functions are under node 0, and their callers under them. */
struct pp_flame *pp_flame_create(const struct pp_report *report, bool is_inverted);
void pp_flame_destroy(struct pp_flame *flame);
OP_DEFINE_AUTO(pp_flame)

static inline uint32_t pp_flame_parent(const struct pp_flame *flame, uint32_t node)
{
	return op_tree_at(&flame->nodes, node).parent;
}

static inline uint32_t pp_flame_frame_at(const struct pp_flame *flame, uint32_t node)
{
	return op_tree_at(&flame->nodes, node).label;
}

/* Finds or adds a frame that is no function. */
uint32_t pp_flame_frame(struct pp_flame *flame, enum pp_flame_role role, uint32_t identity,
			const char *name);

/* What follows takes much memory for each node, so it is for a tree that fold.h has made small. */

/* By node, with its descendants. Free it. */
struct pp_amount *pp_flame_totals(const struct pp_flame *flame, uint32_t series);

struct pp_flame_links {
	uint32_t first_child, next; /* 0 for none */
};

/* By node. Free it. */
struct pp_flame_links *pp_flame_link(const struct pp_flame *flame);

#endif
