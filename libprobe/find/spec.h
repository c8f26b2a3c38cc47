/*
 * A probe as people write it: a place, and then the values to read there.
 *
 *	[IMAGE:]FUNCTION[%return | :N | @/REGEX/]	[IMAGE:]FILE:LINE
 *	[IMAGE:]usdt:PROVIDER[:NAME]			tracepoint:SYSTEM[:NAME]
 *	value: [NAME=]TERM[*TERM][:TYPE]
 *	term: [*|&]VARIABLE{.MEMBER | ->MEMBER | [INDEX]}
 *
 * Parsing looks at nothing but the text.
 */
#ifndef PR_SPEC_H
#define PR_SPEC_H

#include <stdbool.h>

#include "libop/base/error.h"
#include "libop/base/vec.h"
#include "libprobe/find/fetch.h"

#define PR_MAX_TEXT 4096
#define PR_KERNEL "kernel"

enum pr_step_kind { PR_STEP_MEMBER, PR_STEP_INDEX, PR_STEP_ADDRESS };

struct pr_step {
	enum pr_step_kind kind;
	char *member;
	int64_t index;
};

struct pr_value_spec {
	char *name; /* as given, or else the expression */
	char *expression;
	char *variable; /* or %REGISTER, $params, $vars */
	OP_VEC(struct pr_step) steps;
	bool has_type;
	struct pr_type type;
	struct pr_value_spec *factor; /* by which it is multiplied, or NULL */
};

struct pr_value_spec_vec OP_VEC_BODY(struct pr_value_spec);

/* Reads one expression with its type, and moves `*text` past it. `*ret` starts zeroed. */
OP_MUST_CHECK struct op_error *pr_value_spec_parse(const char **text, struct pr_value_spec *ret);
struct pr_value_spec pr_value_spec_copy(const struct pr_value_spec *value);
void pr_value_spec_deinit(struct pr_value_spec *value);
void pr_value_specs_deinit(struct pr_value_spec_vec *values);

enum pr_spec_kind {
	PR_SPEC_ENTRY,
	PR_SPEC_RETURN,
	PR_SPEC_CALL, /* from entry to return; it is written as an entry, under --latency */
	PR_SPEC_FUNCTION_LINE,
	PR_SPEC_FUNCTION_REGEX,
	PR_SPEC_FILE_LINE,
	PR_SPEC_USDT,
	PR_SPEC_TRACEPOINT,
};

struct pr_spec {
	enum pr_spec_kind kind;
	char *place; /* as it was written */
	char *image; /* or NULL */
	char *group; /* the provider or system */
	char *name; /* the function, file, or event */
	char *regex;
	uint32_t line;
	struct pr_value_spec_vec values;
};

OP_MUST_CHECK struct op_error *pr_spec_create(const char *text, struct pr_spec **ret);
void pr_spec_destroy(struct pr_spec *spec);
OP_DEFINE_AUTO(pr_spec)

bool pr_is_glob(const char *pattern);
bool pr_glob_matches(const char *pattern, const char *text);
/* The same, but a function also answers to its name without its own template arguments. */
bool pr_function_matches(const char *pattern, const char *name);

#endif
