/* What opreport --stats shows, as a list: the account, the images that lack names, and notes. */
#ifndef PP_QUERY_STATS_H
#define PP_QUERY_STATS_H

#include "libpp/query/profile.h"

enum pp_stat_kind { PP_STAT_COUNTER, PP_STAT_IMAGE, PP_STAT_NOTE };

struct pp_stat {
	enum pp_stat_kind kind;
	uint32_t event; /* or OP_NONE */
	uint32_t image; /* or OP_NONE */
	const char *name; /* for scripts, such as "dropped.idle", "image.stripped" or "note" */
	const char *description;
	uint64_t value; /* for an image, its samples that have no name; for a note, its windows */
	uint64_t whole; /* what it is a part of; 0 if nothing */
};

struct pp_stats {
	OP_VEC(struct pp_stat) list; /* by kind, and counters by event */
	struct op_interner strings;
};

/* The result borrows from the profile. */
struct pp_stats *pp_stats_create(const struct pp_profile *profile);
void pp_stats_destroy(struct pp_stats *stats);
OP_DEFINE_AUTO(pp_stats)

#endif
