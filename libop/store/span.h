/* Arithmetic on spans of wall-clock time. The span that ends at 0 is no time at all. */
#ifndef OP_STORE_SPAN_H
#define OP_STORE_SPAN_H

#include "libop/store/pack.h"

static inline uint64_t op_span_length(struct op_span span)
{
	return span.end_wall_ns > span.start_wall_ns ? span.end_wall_ns - span.start_wall_ns : 0;
}

static inline uint64_t op_span_middle(struct op_span span)
{
	return span.start_wall_ns + op_span_length(span) / 2;
}

static inline struct op_span op_span_hull(struct op_span a, struct op_span b)
{
	if (!a.end_wall_ns || !b.end_wall_ns)
		return a.end_wall_ns ? a : b;
	return (struct op_span){ OP_MIN(a.start_wall_ns, b.start_wall_ns),
				 OP_MAX(a.end_wall_ns, b.end_wall_ns) };
}

/* Whether `span`, which may be an instant, meets `wanted`, whose end of 0 is no end. */
static inline bool op_span_meets(struct op_span span, struct op_span wanted)
{
	return (!wanted.end_wall_ns || span.start_wall_ns < wanted.end_wall_ns) &&
	       (span.end_wall_ns > wanted.start_wall_ns ||
		span.start_wall_ns >= wanted.start_wall_ns);
}

/* The part of `span` that lies in `wanted`, whose end of 0 is no end. */
static inline struct op_span op_span_cut(struct op_span span, struct op_span wanted)
{
	span.start_wall_ns = OP_MAX(span.start_wall_ns, wanted.start_wall_ns);
	span.end_wall_ns = OP_MIN(span.end_wall_ns, wanted.end_wall_ns ?: UINT64_MAX);
	return op_span_length(span) ? span : (struct op_span){ 0 };
}

/*
 * A window at a coarser grain: the step that holds its middle, or all that it touches if it is
 * longer than a step.
 */
static inline struct op_span op_span_round(struct op_span span, uint64_t grain_ns)
{
	if (!grain_ns || OP_MAX(span.start_wall_ns, span.end_wall_ns) > UINT64_MAX - grain_ns)
		return span;
	bool fits = op_span_length(span) <= grain_ns;
	uint64_t first = fits ? op_span_middle(span) : span.start_wall_ns;
	uint64_t last = fits ? first : span.end_wall_ns - 1;

	return (struct op_span){ first - first % grain_ns, last - last % grain_ns + grain_ns };
}

#endif
