/*
 * A condition on the values of a hit, as in C: comparisons, &, !, && and ||, with numbers, quoted
 * strings and the expressions of spec.h. ~ and !~ match a string against a glob. A comparison with
 * a value that could not be read is neither true nor false, and such a hit is not taken.
 */
#ifndef PR_FILTER_H
#define PR_FILTER_H

#include "libprobe/find/spec.h"

struct pr_filter;

OP_MUST_CHECK struct op_error *pr_filter_create(const char *text, struct pr_filter **ret);
void pr_filter_destroy(struct pr_filter *filter);
OP_DEFINE_AUTO(pr_filter)

/* The values that it names. The two functions below take an item for each, in this order. */
const struct pr_value_spec_vec *pr_filter_operands(const struct pr_filter *filter);
/* Whether the operand is compared with a string. */
bool pr_filter_wants_string(const struct pr_filter *filter, size_t operand);
/* Fails if it would compare a string with a number. */
OP_MUST_CHECK struct op_error *pr_filter_check(const struct pr_filter *filter,
					       const struct pr_type *types);
bool pr_filter_passes(const struct pr_filter *filter, const struct pr_value *values);

#endif
