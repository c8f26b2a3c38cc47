#include "libprobe/find/spec.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>

#include "libop/base/file.h"
#include "libop/base/text.h"

#define SPACES " \t\r\n"
#define DIGITS "0123456789"

enum { MAX_STEPS = 16, MAX_LINE = 1 << 30 };

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] & 0x80)
		length++;
	return length;
}

static size_t variable_length(const char *text)
{
	size_t length = *text == '%' || *text == '$', word = word_length(text + length);

	if (!word || isdigit((unsigned char)text[length]))
		return 0;
	length += word;
	while (op_starts_with(text + length, "::") && (word = word_length(text + length + 2)))
		length += 2 + word;
	return length;
}

static struct op_error *parse_type(const char **text, struct pr_type *ret)
{
	static const struct {
		const char *name;
		struct pr_type type;
	} types[] = {
		{ "string", { PR_STRING, 0 } }, { "ustring", { PR_STRING, 0 } },
		{ "s8", { PR_SIGNED, 1 } },	{ "s16", { PR_SIGNED, 2 } },
		{ "s32", { PR_SIGNED, 4 } },	{ "s64", { PR_SIGNED, 8 } },
		{ "u8", { PR_UNSIGNED, 1 } },	{ "u16", { PR_UNSIGNED, 2 } },
		{ "u32", { PR_UNSIGNED, 4 } },	{ "u64", { PR_UNSIGNED, 8 } },
		{ "x8", { PR_HEX, 1 } },	{ "x16", { PR_HEX, 2 } },
		{ "x32", { PR_HEX, 4 } },	{ "x64", { PR_HEX, 8 } },
		{ "s", { PR_SIGNED, 0 } },	{ "u", { PR_UNSIGNED, 0 } },
		{ "x", { PR_HEX, 0 } },		{ "f32", { PR_FLOAT, 4 } },
		{ "f64", { PR_FLOAT, 8 } },
	};
	OP_AUTO_FREE char *name = op_strndup(*text, word_length(*text));

	*text += strlen(name);
	for (size_t i = 0; i < OP_ARRAY_SIZE(types); i++)
		if (!strcasecmp(name, types[i].name)) {
			*ret = types[i].type;
			return NULL;
		}
	return op_error_new(EINVAL,
			    "there is no type '%s'; use string, ustring, f32, f64, or s, u or x "
			    "with 8, 16, 32 or 64",
			    name);
}

static struct op_error *parse_steps(const char **text, struct pr_value_spec *value)
{
	while (**text == '.' || **text == '[' || op_starts_with(*text, "->")) {
		const char *at = *text + (**text == '-' ? 2 : 1);
		struct pr_step step = { .kind = **text == '[' ? PR_STEP_INDEX : PR_STEP_MEMBER };
		char *end;

		if (value->steps.count == MAX_STEPS)
			return op_error_new(E2BIG, "a value may go through %d members at most",
					    MAX_STEPS);
		if (step.kind == PR_STEP_INDEX) {
			step.index = strtoll(at, &end, 0);
			if (end == at || *end != ']' || step.index != (int32_t)step.index)
				return op_error_new(EINVAL, "an index is a number, as in [2]");
			*text = end + 1;
		} else if (word_length(at)) {
			step.member = op_strndup(at, word_length(at));
			*text = at + word_length(at);
		} else {
			return op_error_new(EINVAL, "a member's name must follow . or ->");
		}
		op_vec_push(&value->steps, step);
	}
	return NULL;
}

static struct op_error *parse_term(const char **text, struct pr_value_spec *ret)
{
	const char *start = *text;
	size_t prefix = *start == '&' ? 1 : OP_MIN(strspn(start, "*"), (size_t)MAX_STEPS);
	size_t length = variable_length(start + prefix);

	if (!length)
		return op_error_new(EINVAL, "a variable's name is expected at '%.20s'", start);
	ret->variable = op_strndup(start + prefix, length);
	*text += prefix + length;
	OP_TRY(parse_steps(text, ret));
	while (prefix--)
		op_vec_push(&ret->steps,
			    { .kind = *start == '&' ? PR_STEP_ADDRESS : PR_STEP_INDEX });
	return NULL;
}

struct op_error *pr_value_spec_parse(const char **text, struct pr_value_spec *ret)
{
	const char *start = *text;

	OP_TRY(parse_term(text, ret));
	if (**text == '*') {
		const char *second = ++*text;

		ret->factor = op_new(struct pr_value_spec);
		OP_TRY(parse_term(text, ret->factor));
		ret->factor->expression = op_strndup(second, (size_t)(*text - second));
		ret->factor->name = op_strdup(ret->factor->expression);
	}
	ret->expression = op_strndup(start, (size_t)(*text - start));
	ret->name = op_strdup(ret->expression);
	ret->has_type = **text == ':';
	*text += ret->has_type;
	return ret->has_type ? parse_type(text, &ret->type) : NULL;
}

struct pr_value_spec pr_value_spec_copy(const struct pr_value_spec *value)
{
	struct pr_value_spec copy = { op_strdup(value->name), op_strdup(value->expression),
				      op_strdup(value->variable), .has_type = value->has_type,
				      .type = value->type };

	op_for_each (step, &value->steps)
		op_vec_push(
			&copy.steps,
			{ step->kind, step->member ? op_strdup(step->member) : NULL, step->index });
	if (value->factor) {
		copy.factor = op_new(struct pr_value_spec);
		*copy.factor = pr_value_spec_copy(value->factor);
	}
	return copy;
}

void pr_value_spec_deinit(struct pr_value_spec *value)
{
	if (value->factor)
		pr_value_spec_deinit(value->factor);
	free(value->factor);
	op_for_each (step, &value->steps)
		free(step->member);
	op_vec_deinit(&value->steps);
	free(value->name);
	free(value->expression);
	free(value->variable);
}

void pr_value_specs_deinit(struct pr_value_spec_vec *values)
{
	op_for_each (value, values)
		pr_value_spec_deinit(value);
	op_vec_deinit(values);
}

static struct op_error *parse_values(const char *text, struct pr_value_spec_vec *values)
{
	while (*(text += strspn(text, SPACES ","))) {
		const char *name = text;
		size_t name_length = text[word_length(text)] == '=' ? word_length(text) : 0;

		if (values->count == PR_MAX_VALUES)
			return op_error_new(E2BIG, "a probe reads %d values at most",
					    PR_MAX_VALUES);
		op_vec_push(values, { 0 });

		struct pr_value_spec *value = &values->items[values->count - 1];

		text += name_length ? name_length + 1 : 0;
		OP_TRY(pr_value_spec_parse(&text, value));
		if (*text && !strchr(SPACES ",", *text))
			return op_error_new(EINVAL, "'%.20s' cannot follow the value %s", text,
					    value->expression);
		if (name_length) {
			free(value->name);
			value->name = op_strndup(name, name_length);
		}
		for (size_t i = 0; i + 1 < values->count; i++)
			if (!strcmp(values->items[i].name, value->name))
				return op_error_new(EINVAL,
						    "two values are called %s; write NAME=%s",
						    value->name, value->expression);
	}
	return NULL;
}

/* The length of a C++ operator's name, whose brackets and spaces are not the probe's; or 0. */
static size_t operator_length(const char *start, const char *at)
{
	const size_t length = strlen("operator");

	if (!op_starts_with(at, "operator") || word_length(at) != length ||
	    (at > start && word_length(at - 1)))
		return 0;
	if (at[length] == ' ')
		return length + 1;
	return length + strspn(at + length, "<>=-");
}

/* Cuts the place at its single colons, and returns where it or its function's name ends. */
static const char *split_place(const char *text, struct op_string_vec *parts)
{
	const char *at = text, *part = text;

	for (unsigned depth = 0; *at && !op_starts_with(at, "@/"); at++) {
		if (operator_length(text, at)) {
			at += operator_length(text, at) - 1;
		} else if (strchr("<([{", *at)) {
			depth++;
		} else if (strchr(">)]}", *at)) {
			depth -= depth > 0;
		} else if (op_starts_with(at, "::")) {
			at++;
		} else if (!depth && *at == ':') {
			op_vec_push(parts, op_strndup(part, (size_t)(at - part)));
			part = at + 1;
		} else if (!depth && strchr(SPACES, *at)) {
			/* The path of an image may have spaces in it. */
			size_t rest = strcspn(at, ":=@");

			if (parts->count || !strchr("./", *text) || !memchr(at, '/', rest + 1) ||
			    at[rest] != ':')
				break;
		}
	}
	op_vec_push(parts, op_strndup(part, (size_t)(at - part)));
	return at;
}

static struct op_error *parse_regex(const char **text, struct pr_spec *spec)
{
	const char *start = *text + 2, *at = start;

	while (*at && (*at != '/' || (at[1] && !strchr(SPACES, at[1]))))
		at += at[0] == '\\' && at[1] ? 2 : 1;
	if (!*at || at == start)
		return op_error_new(EINVAL, "a line's pattern is written @/REGEX/");
	spec->kind = PR_SPEC_FUNCTION_REGEX;
	spec->regex = op_strndup(start, (size_t)(at - start));
	*text = at + 1;
	return NULL;
}

static bool is_source_file(const char *name)
{
	static const char *const endings[] = { ".c",   ".h",  ".cc",  ".cpp", ".cxx", ".c++",
					       ".hh",  ".C",  ".hpp", ".hxx", ".tcc", ".inc",
					       ".inl", ".rs", ".go",  ".S",   ".s",   ".f",
					       ".f90", ".d",  ".zig", ".m",   ".y",   ".adb" };

	for (size_t i = 0; i < OP_ARRAY_SIZE(endings); i++)
		if (op_ends_with(name, endings[i]))
			return true;
	return strchr(name, '/') && !strstr(name, "operator") && !strchr(op_basename(name), '.');
}

static struct op_error *parse_event(struct op_string_vec *parts, size_t at, struct pr_spec *spec)
{
	size_t left = parts->count - at - 1;

	spec->kind = strcasecmp(parts->items[at], "usdt") ? PR_SPEC_TRACEPOINT : PR_SPEC_USDT;
	if (spec->kind == PR_SPEC_USDT && (at || left == 3)) {
		spec->image = op_steal(parts->items[at ? 0 : 1]);
		left--;
		left += at;
		at = 1;
	}
	if (left > 2 || spec->regex)
		return op_error_new(EINVAL, "write usdt:PROVIDER:NAME or tracepoint:SYSTEM:NAME");
	spec->group = op_steal(parts->items[at + 1]);
	spec->name = left == 2 ? op_steal(parts->items[at + 2]) : op_strdup("*");
	return NULL;
}

static struct op_error *parse_code(struct op_string_vec *parts, struct pr_spec *spec)
{
	size_t count = parts->count;
	const char *last = parts->items[count - 1];
	uint64_t line = 0;

	if (count > 1 && !spec->regex && !last[strspn(last, DIGITS)]) {
		if (!op_parse_u64(last, &line) || line > MAX_LINE)
			return op_error_new(EINVAL, "no source has a line %s", last);
		spec->line = (uint32_t)line;
		spec->kind = is_source_file(parts->items[--count - 1]) ? PR_SPEC_FILE_LINE :
									 PR_SPEC_FUNCTION_LINE;
	}
	if (count > 2)
		return op_error_new(EINVAL, "a place is [IMAGE:]FUNCTION[:N] or [IMAGE:]FILE:LINE");
	spec->image = count == 2 ? op_steal(parts->items[0]) : NULL;
	spec->name = op_steal(parts->items[count - 1]);

	char *percent = strrchr(spec->name, '%');

	if (percent && isalpha((unsigned char)percent[1])) {
		if (strcasecmp(percent, "%return") != 0)
			return op_error_new(EINVAL, "only %%return may follow a function's name");
		if (spec->kind != PR_SPEC_ENTRY || percent == spec->name)
			return op_error_new(EINVAL, "%%return goes after a function, with no line");
		*percent = '\0';
		spec->kind = PR_SPEC_RETURN;
	}
	return NULL;
}

static struct op_error *parse(const char *text, struct pr_spec *spec)
{
	OP_AUTO_STRINGS parts = { 0 };
	const char *end = split_place(text, &parts);

	if (op_starts_with(end, "@/"))
		OP_TRY(parse_regex(&end, spec));
	spec->place = op_strndup(text, (size_t)(end - text));
	op_for_each (part, &parts)
		if (!**part)
			return op_error_new(EINVAL, "a name is missing");
	OP_TRY(parse_values(end, &spec->values));
	if (parts.count > 1 &&
	    (!strcasecmp(parts.items[0], "usdt") || !strcasecmp(parts.items[0], "tracepoint")))
		return parse_event(&parts, 0, spec);
	if (parts.count > 2 && !strcasecmp(parts.items[1], "usdt"))
		return parse_event(&parts, 1, spec);
	return parse_code(&parts, spec);
}

struct op_error *pr_spec_create(const char *text, struct pr_spec **ret)
{
	OP_AUTO(pr_spec) *spec = op_new(struct pr_spec);

	if (strnlen(text, PR_MAX_TEXT + 1) > PR_MAX_TEXT)
		return op_error_new(E2BIG, "a probe may be %d bytes long at most", PR_MAX_TEXT);
	OP_TRY(op_error_prefix(parse(text + strspn(text, SPACES), spec),
			       "cannot read the probe '%s'", text));
	*ret = op_steal(spec);
	return NULL;
}

void pr_spec_destroy(struct pr_spec *spec)
{
	if (!spec)
		return;
	pr_value_specs_deinit(&spec->values);
	free(spec->place);
	free(spec->image);
	free(spec->group);
	free(spec->name);
	free(spec->regex);
	free(spec);
}

bool pr_is_glob(const char *pattern)
{
	return strpbrk(pattern, "*?[");
}

bool pr_glob_matches(const char *pattern, const char *text)
{
	return !strcmp(pattern, text) || (pr_is_glob(pattern) && !fnmatch(pattern, text, 0));
}

bool pr_function_matches(const char *pattern, const char *name)
{
	size_t length = strlen(name);

	if (pr_glob_matches(pattern, name))
		return true;
	if (!length || name[length - 1] != '>')
		return false;
	for (int depth = 0; length--;) {
		depth += (name[length] == '>') - (name[length] == '<');
		if (!depth) {
			OP_AUTO_FREE char *plain = op_strndup(name, length);

			return pr_glob_matches(pattern, op_trim(plain));
		}
	}
	return false;
}
