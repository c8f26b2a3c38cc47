/*
 * Which of a binary's functions gprof knows. It skips most static symbols with a dot in the name,
 * such as the parts and clones that compilers make (parse.part.0, parse.cold, parse.isra.0), and
 * charges their addresses to whichever function comes before them.
 */
#ifndef PP_ANNOTATE_GPROF_SYMBOLS_H
#define PP_ANNOTATE_GPROF_SYMBOLS_H

#include "libpp/symbol/binary.h"

struct pp_gprof_skipped {
	uint64_t offset;

	const struct pp_symbol *whole; /* the function that it was made from, or NULL */
};

struct pp_gprof_symbols {
	OP_TABLE(struct pp_gprof_skipped) skipped;
};

/* The symbols are borrowed. */
void pp_gprof_symbols_init(struct pp_gprof_symbols *known, const struct pp_symbol_vec *symbols);
void pp_gprof_symbols_deinit(struct pp_gprof_symbols *known);

/*
 * Gives the start of the function under which gprof should count the one at `offset`: itself, or
 * the one that it was made from. False if gprof knows neither.
 */
bool pp_gprof_function(const struct pp_gprof_symbols *known, uint64_t offset, uint64_t *ret_offset);

#endif
