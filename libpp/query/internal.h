/* The steps that make a profile and a table, for this folder alone. */
#ifndef PP_QUERY_INTERNAL_H
#define PP_QUERY_INTERNAL_H

#include "libpp/query/match.h"
#include "libpp/query/profile.h"

struct pp_identity;
struct pp_row;
struct pp_table;

/* Each of these two drops counts and arcs from the pack. The second needs the names. */
void pp_filter_images(struct pp_profile *profile, const struct pp_spec *spec,
		      const struct pp_listing *listing);
OP_MUST_CHECK struct op_error *pp_filter_functions(struct pp_profile *profile,
						   const struct pp_options *options);

void pp_make_groups(struct pp_profile *profile, const struct pp_options *options,
		    const struct pp_listing *listing);
void pp_make_columns(struct pp_profile *profile, const struct pp_options *options);
void pp_identity_deinit(struct pp_identity *identity);

/* Whether a row passes the threshold and the filters, whatever its parent does. */
bool pp_table_is_shown(const struct pp_table *table, uint32_t id);
bool pp_table_ranks_by_total(const struct pp_table *table, const struct pp_row *row);
struct pp_label pp_table_image_label(const struct pp_table *table, const struct pp_profile *profile,
				     uint32_t image);
void pp_table_order(struct pp_table *table);

#endif
