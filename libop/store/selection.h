/* What to take of a pack or a session, and how coarsely. */
#ifndef OP_STORE_SELECTION_H
#define OP_STORE_SELECTION_H

#include "libop/store/pack.h"

enum op_detail {
	OP_DETAIL_STACKS, /* everything */
	OP_DETAIL_OFFSETS, /* callers are OP_STACK_UNRECORDED, and there are no arcs */
	OP_DETAIL_IMAGES, /* and every offset is 0, and there are no symbols */
};

/* A zeroed one takes everything as it is. */
struct op_selection {
	/* The windows that overlap this are taken, whole. An end of 0 is no end. */
	struct op_span span;
	enum op_detail detail;
	/*
	 * Each window becomes the multiple of this that holds its middle, or, if it is longer, is
	 * widened to multiples. OP_ONE_WINDOW sums over all time.
	 */
	uint64_t window_ns;
	/*
	 * For a reader at OP_DETAIL_IMAGES that has no use for the images either, and whose span is
	 * whole seconds. Where a session's windows lie across the ends of the span, or across
	 * multiples of this (OP_ONE_WINDOW has none), its load is taken in place of its counts.
	 */
	uint64_t step_ns;
	bool without_load; /* the pack's own table of it stays empty */
	bool sums_processes; /* but for those whose threads were separated */
	/* Each may be NULL. Rows come with their strings, but need not belong to any pack. */
	bool (*wants_event)(void *context, const struct op_event_info *event);
	bool (*wants_count)(void *context, const struct op_context *who,
			    const struct op_image *image);
	void *context;
};

#define OP_ONE_WINDOW UINT64_MAX

/* The load by the second has no images to be judged by, and is of no use without time. */
static inline bool op_selection_takes_load(const struct op_selection *selection)
{
	return !selection->without_load && !selection->wants_count &&
	       selection->window_ns != OP_ONE_WINDOW;
}

#endif
