/* The places at which the calls of one function are seen to end, with no harm to the program. */
#ifndef PR_ENDS_H
#define PR_ENDS_H

#include "libprobe/find/landings.h"
#include "libprobe/find/place.h"

/* Starts as { allows_uretprobes, { image } }. */
struct pr_end_finder {
	bool allows_uretprobes; /* which replace a return address */
	struct pr_branches branches;
};

void pr_end_finder_deinit(struct pr_end_finder *finder);

/*
 * Each takes the place of a function's entry, and appends places that have no label yet. Each fails
 * with ENOTSUP if that cannot be done for this function.
 */
OP_MUST_CHECK struct op_error *pr_ends_for_return(struct pr_end_finder *finder,
						  struct pr_place entry, struct pr_place_vec *ret);
/* All that it takes to time a call. The entry comes last. */
OP_MUST_CHECK struct op_error *pr_ends_for_timing(struct pr_end_finder *finder,
						  struct pr_place entry, struct pr_place_vec *ret);

/* Whether the place is in a function that runs on a goroutine's stack. */
bool pr_place_is_in_go(const struct pr_place *place);

#endif
