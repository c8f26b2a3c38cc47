/* The steps that make a profile and a table, for this folder alone. */
#ifndef PP_QUERY_INTERNAL_H
#define PP_QUERY_INTERNAL_H

#include "libpp/query/match.h"
#include "libpp/query/profile.h"

struct pp_identity;
struct pp_row;
struct pp_table;

/* What a load is to do about waits, which depends on the events that there are. */
struct pp_wait_plan {
	const struct pp_spec *spec;
	const struct pp_options *options;
	struct op_pack *survey; /* only events; or NULL */
	/* If some samples were recorded without waits, this covers the windows of the others. */
	struct op_pack *with_waits;
	const char *clock; /* the name of the event that is CPU time; or NULL */
	bool met_wait, met_other; /* among the events that it was asked about */
	bool shows_waits;
	bool sums_clock; /* with the waits, into wall time */
	bool keeps_others; /* other events, and the clock, have their own columns too */
};

/* Fails if wall time is asked for and cannot be had. The plan is released whatever the result. */
OP_MUST_CHECK struct op_error *pp_wait_plan_init(struct pp_wait_plan *plan,
						 const struct pp_loader *loader,
						 const struct pp_spec *spec,
						 const struct pp_options *options);
void pp_wait_plan_deinit(struct pp_wait_plan *plan);
bool pp_wait_plan_reads(struct pp_wait_plan *plan, const struct op_event_info *event);
/* Where only some of the samples have waits: says so, and cuts the profile's time to theirs. */
void pp_keep_time_with_waits(struct pp_profile *profile, const struct pp_wait_plan *plan);
/* Needs the names. */
void pp_find_waiters(struct pp_profile *profile);
/* By count; free it. Needs the waiters. `*ret_has_work` says whether the rest is worth showing. */
bool *pp_find_idle(const struct pp_profile *profile, bool *ret_has_work);
/* Drops what was read only to judge by, and any idle threads. */
void pp_sum_waits(struct pp_profile *profile, const struct pp_wait_plan *plan);

/* Each of these two drops counts and arcs from the pack. The second needs the names. */
void pp_filter_images(struct pp_profile *profile, const struct pp_spec *spec,
		      const struct pp_listing *listing);
OP_MUST_CHECK struct op_error *pp_filter_functions(struct pp_profile *profile,
						   const struct pp_options *options);

void pp_make_groups(struct pp_profile *profile, const struct pp_options *options,
		    const struct pp_listing *listing);
/* In a difference, a side keeps its columns when the choice of functions leaves it nothing. */
void pp_note_sampled_cells(struct pp_profile *profile);
/* For a profile whose functions have been chosen. */
OP_MUST_CHECK struct op_error *pp_require_samples(const struct pp_profile *profile);
void pp_make_columns(struct pp_profile *profile, const struct pp_options *options);
void pp_identity_deinit(struct pp_identity *identity);

/* Whether a row passes the threshold and the filters, whatever its parent does. */
bool pp_table_is_shown(const struct pp_table *table, uint32_t id);
bool pp_table_ranks_by_total(const struct pp_table *table, const struct pp_row *row);
struct pp_label pp_table_image_label(const struct pp_table *table, const struct pp_profile *profile,
				     uint32_t image);
void pp_table_order(struct pp_table *table);

#endif
