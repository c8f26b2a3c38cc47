/* Sums a profile's counts into the rows of a table. */
#ifndef PP_QUERY_TABULATE_H
#define PP_QUERY_TABULATE_H

#include "libpp/query/table.h"

/*
 * `pairing` may be NULL; if not, `profile` is its new side. Both outlive the table. Fails with
 * E2BIG past PP_MAX_STACK_ROWS.
 */
OP_MUST_CHECK struct op_error *pp_table_create(const struct pp_profile *profile,
					       const struct pp_pairing *pairing,
					       const struct pp_table_options *options,
					       struct pp_table **ret);

#endif
