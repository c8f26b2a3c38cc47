#include "libpp/query/pattern.h"

#include <errno.h>
#include <fnmatch.h>

#include "libop/base/text.h"

static int bracket_step(char c)
{
	return c == '(' || c == '<' || c == '{' ? 1 : c == ')' || c == '>' || c == '}' ? -1 : 0;
}

/* The length of the brackets that open at `text`, or 0 if none do or they never close. */
static size_t bracketed_length(const char *text)
{
	int depth = 0;

	for (size_t i = 0; text[i]; i++) {
		depth += bracket_step(text[i]);
		if (depth <= 0)
			return i ? i + 1 : 0;
	}
	return 0;
}

void pp_split_list(const char *text, struct op_string_vec *ret)
{
	OP_AUTO_BUF part = { 0 };

	for (;; text++) {
		size_t length = bracketed_length(text);

		if (length) {
			op_buf_append(&part, text, length);
			text += length - 1;
		} else if (*text && *text != ',') {
			text += text[0] == '\\' && text[1] == ',';
			op_buf_append(&part, text, 1);
		} else {
			const char *trimmed = op_trim(op_buf_text(&part));

			if (*trimmed)
				op_vec_push(ret, op_strdup(trimmed));
			part.count = 0;
			if (!*text)
				return;
		}
	}
}

struct op_error *pp_pattern_init(struct pp_pattern *pattern, const char *text,
				 enum pp_pattern_syntax syntax)
{
	*pattern = (struct pp_pattern){ .text = text, .syntax = syntax };
	if (syntax == PP_PATTERN_EXACT || !(strpbrk(text, "^$|") || strstr(text, ".*")))
		return NULL;
	int result = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB);
	char reason[128];

	pattern->is_regex = !result;
	if (!result)
		return NULL;
	regerror(result, &pattern->regex, reason, sizeof(reason));
	return op_error_new(EINVAL, "\"%s\" is not a regular expression: %s", text, reason);
}

void pp_pattern_deinit(struct pp_pattern *pattern)
{
	if (pattern->is_regex)
		regfree(&pattern->regex);
	pattern->is_regex = false;
}

static bool matches(const struct pp_pattern *pattern, const char *name)
{
	if (!strcmp(pattern->text, name))
		return true;
	if (pattern->is_regex)
		return !regexec(&pattern->regex, name, 0, NULL, 0);
	return pattern->syntax == PP_PATTERN_WILD && !fnmatch(pattern->text, name, 0);
}

/* Where the parameters or the symbol version begin; NULL if there are neither. */
static const char *find_suffix(const char *name)
{
	const char *at = strrchr(name, ')');

	if (!at)
		return op_ends_with(name, "@plt") ? NULL : strchr(name, '@');
	for (int depth = 0; at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			return at;
	}
	return NULL;
}

static bool matches_whole_or_bare(const struct pp_pattern *pattern, const char *name)
{
	if (matches(pattern, name))
		return true;
	const char *suffix = find_suffix(name);
	OP_AUTO_FREE char *bare = suffix ? op_strndup(name, (size_t)(suffix - name)) : NULL;

	return bare && matches(pattern, bare);
}

/* The compiler adds these, as in make_words[abi:cxx11](int). NULL if the name has none. */
static char *without_abi_tags(const char *name)
{
	char *copy = strstr(name, "[abi:") ? op_strdup(name) : NULL, *end;

	for (char *tag = copy; tag && (tag = strstr(tag, "[abi:")) && (end = strchr(tag, ']'));)
		memmove(tag, end + 1, strlen(end));
	return copy;
}

bool pp_pattern_matches(const struct pp_pattern *pattern, const struct pp_function *function)
{
	if (matches_whole_or_bare(pattern, function->name) ||
	    (function->raw_name && !strcmp(pattern->text, function->raw_name)))
		return true;
	OP_AUTO_FREE char *untagged = without_abi_tags(function->name);

	return untagged && matches_whole_or_bare(pattern, untagged);
}
