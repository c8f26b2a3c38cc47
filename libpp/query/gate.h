/* The check of --fail-above: whether a difference shows growth that a build should fail for. */
#ifndef PP_QUERY_GATE_H
#define PP_QUERY_GATE_H

#include "libpp/query/pairing.h"

struct pp_excess {
	const char *function; /* NULL for the total; borrowed from a profile */
	uint32_t column;
	struct pp_change change;
	bool is_beyond_noise;
};

struct pp_excesses OP_VEC_BODY(struct pp_excess);

/*
 * Appends what grew by more than `percent`, among each event's total and the functions that
 * --include-symbols or --focus chose. A function counts with what it calls if --focus chose it, or
 * with `inclusive`. Fails if the sides counted different events, or if a name or pattern in
 * `options`, with which they were loaded, leaves nothing to judge.
 */
OP_MUST_CHECK struct op_error *pp_gate_check(const struct pp_pairing *pairing,
					     const struct pp_options *options, double percent,
					     bool inclusive, struct pp_excesses *ret);

#endif
