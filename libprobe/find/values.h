/* What can be read at a place, and the program for each value that is asked for there. */
#ifndef PR_VALUES_H
#define PR_VALUES_H

#include "libprobe/find/place.h"

enum pr_variable_kind { PR_ARGUMENT, PR_LOCAL, PR_RESULT, PR_FIELD };

/* Its strings live as long as the place's image. */
struct pr_variable {
	enum pr_variable_kind kind;
	const char *name, *type;
	const char *lack; /* why it cannot be read here, or NULL */
	bool is_scalar; /* it is a value by itself, with no member named */
};

struct pr_variable_vec OP_VEC_BODY(struct pr_variable);

void pr_place_variables(const struct pr_place *place, struct pr_variable_vec *ret);

/*
 * Appends the values that a probe reads at this place: those that it names, with $params and $vars
 * spelt out; or if it names none, a return's result or an event's arguments. A NULL `named` stands
 * for $params.
 */
void pr_place_values(const struct pr_place *place, const struct pr_value_spec_vec *named,
		     struct pr_value_spec_vec *ret);

/* Whether it is a function's result, or a part of that. */
bool pr_value_is_result(const struct pr_value_spec *value);

enum pr_strings {
	PR_STRINGS_NEVER, /* unless the value has that type */
	PR_STRINGS_BY_TYPE, /* pointers to characters */
	PR_STRINGS_ALWAYS, /* any pointer with no type given: it is compared with a string */
};

/*
 * Fills a zeroed `ret`, which the caller releases even on failure. Fails with EAGAIN if the place
 * has to move past its function's prologue, and with ENOENT if there is no such name.
 */
OP_MUST_CHECK struct op_error *pr_value_compile(const struct pr_place *place,
						const struct pr_value_spec *value,
						enum pr_strings strings, struct pr_fetch *ret);

#endif
