/* Telling the user where the samples cannot give what was asked of them. */
#ifndef PP_QUERY_LIMITS_H
#define PP_QUERY_LIMITS_H

#include "libpp/query/profile.h"

/* Of a span that had to be widened, rows that are longer than `step_ns`, and an idle grouping. */
void pp_tell_of_limits(const struct pp_profile *profile, const struct pp_options *options,
		       const struct op_selection *selection);

#endif
