/* From a variable and the members and indexes that follow it, to a program that reads the value. */
#ifndef PR_ACCESS_H
#define PR_ACCESS_H

#include "libprobe/find/scope.h"
#include "libprobe/find/spec.h"

struct pr_access {
	const struct pr_context *context;
	const struct pr_value_spec *value;
	Dwarf_Die *variable; /* or, with `is_result`, the function */
	bool is_result;
	const char *member; /* of the variable, taken before the value's own steps; or NULL */
	bool strings; /* with no type given, pointers to characters are read as strings */
};

/*
 * Fails as pr_location_compile() does, with ENOENT if there is no such member, and with EINVAL if
 * the expression makes no sense for the type.
 */
OP_MUST_CHECK struct op_error *pr_access_compile(const struct pr_access *access,
						 struct pr_fetch *ret);

#endif
