/* Lists of names and patterns for functions, as options and specifications give them. */
#ifndef PP_QUERY_PATTERN_H
#define PP_QUERY_PATTERN_H

#include <regex.h>

#include "libpp/symbol/names.h"

/* Appends the parts between commas. A comma inside brackets, or after a backslash, is text. */
void pp_split_list(const char *text, struct op_string_vec *ret);

enum pp_pattern_syntax {
	PP_PATTERN_EXACT,
	/* A glob over the whole name; with any of ^ $ | .* in it, a regular expression. */
	PP_PATTERN_WILD,
};

struct pp_pattern {
	const char *text; /* borrowed */
	enum pp_pattern_syntax syntax;
	bool is_regex;
	regex_t regex;
};

OP_MUST_CHECK struct op_error *pp_pattern_init(struct pp_pattern *pattern, const char *text,
					       enum pp_pattern_syntax syntax);
void pp_pattern_deinit(struct pp_pattern *pattern);
/* Tries the name as shown, without its parameters, version or ABI tags, and as it is mangled. */
bool pp_pattern_matches(const struct pp_pattern *pattern, const struct pp_function *function);

#endif
