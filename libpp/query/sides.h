/*
 * The spans of a difference. A span takes whole windows of the history, so two spans that are apart
 * may still take the same window, whose samples would then be compared with themselves.
 */
#ifndef PP_QUERY_SIDES_H
#define PP_QUERY_SIDES_H

#include "libpp/query/profile.h"

/*
 * Narrows both spans to leave out such windows, and says so. Fails if that leaves a side with
 * nothing. Spans that overlap as they were typed are left alone.
 */
OP_MUST_CHECK struct op_error *pp_separate_sides(struct pp_query *query,
						 const struct pp_options *options);

#endif
