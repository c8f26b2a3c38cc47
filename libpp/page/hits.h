/* The samples on the code of a page's listings, which keep their times and groups. */
#ifndef PP_PAGE_HITS_H
#define PP_PAGE_HITS_H

#include "libpp/annotate/annotation.h"
#include "libpp/page/encode.h"

/* Samples of one instruction or line, at one time, in one group. */
struct pp_hit {
	uint32_t index, cell, group, zero;

	struct pp_amount amount;
};

union pp_hit_table OP_TABLE_BODY(struct pp_hit);

/*
 * All that passed through an instruction is its `own` and its `calls`. For a line it is the sum of
 * that over its instructions, less its `repeats`: a recursion can pass through several of them.
 */
struct pp_hits {
	union pp_hit_table own, calls; /* by instruction */
	union pp_hit_table repeats; /* by line */
};

/* `ret` is zeroed, and has one for each annotation. */
void pp_hits_gather(const struct pp_page *page, const struct pp_annotations *all,
		    struct pp_hits *ret);
void pp_hits_deinit(struct pp_hits *hits);

#endif
