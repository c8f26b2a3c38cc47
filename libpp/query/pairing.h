/*
 * What is the same in two profiles, for a difference. Things pair by name and never by address or
 * build: a file by its path or, where each side has only one of that name, by its name alone; all
 * the anonymous regions of one kind as one; a function by its name within its image and, if either
 * side has several static functions of that name, by its source file too. Only stripped code, which
 * is named by address, pairs within one build alone.
 */
#ifndef PP_QUERY_PAIRING_H
#define PP_QUERY_PAIRING_H

#include "libpp/query/change.h"

struct pp_pairing {
	const struct pp_profile *old, *new; /* borrowed */
	/* Equal numbers are a pair. Columns are numbered as the new profile's. */
	struct pp_identity old_identity, new_identity;
	/* By column; zeroed for one that has no partner. */
	struct pp_scale *scales;
	struct pp_change *totals;
};

enum pp_per {
	PP_PER_DEFAULT, /* a second where a side is a span of a history, and else a run */
	PP_PER_RUN,
	PP_PER_SECOND,
};

/*
 * Both profiles were loaded with the same options, PP_MERGE_TASKS among them. Fails if they share
 * no event, and warns of an event that only one of them has.
 */
OP_MUST_CHECK struct op_error *pp_pairing_create(const struct pp_profile *old,
						 const struct pp_profile *new, enum pp_per per,
						 struct op_notifier notifier,
						 struct pp_pairing **ret);
void pp_pairing_destroy(struct pp_pairing *pairing);
OP_DEFINE_AUTO(pp_pairing)

#endif
