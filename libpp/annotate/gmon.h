/*
 * One binary's samples as a gmon.out. Each sample counts as 1, and an arc's "calls" are the samples
 * that were taken below it. A count that is too large for one record is spread over several, which
 * gprof adds up.
 */
#ifndef PP_ANNOTATE_GMON_H
#define PP_ANNOTATE_GMON_H

#include "libpp/query/profile.h"

struct pp_gmon_options {
	const struct pp_spec *spec; /* chooses among several images */
	const struct pp_options *load; /* what the profile was loaded with; tasks are merged */
	double threshold; /* functions below this percentage of the binary's samples are left out */
};

/* Fails, having written nothing, unless the profile comes down to one binary and one event. */
OP_MUST_CHECK struct op_error *pp_gmon_write(const struct pp_profile *profile,
					     const struct pp_gmon_options *options, FILE *out);

#endif
