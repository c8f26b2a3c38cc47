#include "libop/event/spec.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "libop/base/text.h"

enum { FIELD_COUNT, FIELD_UNIT_MASK, FIELD_KERNEL, FIELD_USER, FIELD_END };

void op_event_spec_split(const char *list, struct op_string_vec *ret)
{
	while (*list) {
		size_t length = 0;

		for (bool inside = false; list[length] && (inside || list[length] != ','); length++)
			inside ^= list[length] == '/';
		OP_AUTO_FREE char *part = op_strndup(list, length);
		const char *trimmed = op_trim(part);

		if (*trimmed)
			op_vec_push(ret, op_strdup(trimmed));
		list += length + (list[length] == ',');
	}
}

static bool is_modifiers(const char *field)
{
	return *field && !field[strspn(field, "ukpP")];
}

static bool is_name(const char *field)
{
	return isalpha((unsigned char)*field) || *field == '_';
}

static size_t name_length(const char *text)
{
	const char *last_slash = strrchr(text, '/');
	size_t length = strcspn(text, ":");

	if (last_slash)
		return (size_t)(last_slash - text) + 1;
	if (op_starts_with(text + length, "::") && is_name(text + length + 2))
		length += 2 + strcspn(text + length + 2, ":");
	return length;
}

static struct op_error *parse_modifiers(const char *letters, struct op_event_spec *spec)
{
	if (strpbrk(letters, "uk")) {
		spec->kernel = strchr(letters, 'k');
		spec->user = strchr(letters, 'u');
	}
	for (; *letters; letters++) {
		spec->precision += *letters == 'p';
		spec->best_precision |= *letters == 'P';
	}
	if (spec->precision > OP_MAX_PRECISION)
		return op_error_new(EINVAL, "ppp is the most precise that there is");
	return NULL;
}

static struct op_error *parse_mode(const char *field, const char *title, bool *ret)
{
	if (strcmp(field, "0") != 0 && strcmp(field, "1") != 0)
		return op_error_new(EINVAL, "%s must be 0 or 1, not \"%s\"", title, field);
	*ret = *field == '1';
	return NULL;
}

static struct op_error *parse_field(unsigned index, const char *field, struct op_interner *strings,
				    struct op_event_spec *spec)
{
	if (index >= FIELD_END)
		return op_error_new(EINVAL, "it has too many fields");
	if (!*field)
		return NULL;
	switch (index) {
	case FIELD_COUNT:
		if (!op_parse_u64(field, &spec->count) || !spec->count || spec->count > INT64_MAX)
			return op_error_new(
				EINVAL, "COUNT must be a whole number above 0, not \"%s\"", field);
		return NULL;
	case FIELD_UNIT_MASK:
		spec->unit_mask = op_intern(strings, field);
		return NULL;
	case FIELD_KERNEL:
		return parse_mode(field, "KERNEL", &spec->kernel);
	default:
		return parse_mode(field, "USER", &spec->user);
	}
}

static struct op_error *parse_fields(char *rest, bool counting, struct op_interner *strings,
				     struct op_event_spec *spec)
{
	const char *attached = strsep(&rest, ":");
	unsigned index = counting ? FIELD_UNIT_MASK : FIELD_COUNT;

	/* As perf has it: cpu/event=0x3c/u. */
	if (*attached && !is_modifiers(attached))
		return op_error_new(EINVAL, "\"%s\" cannot follow the last slash", attached);
	OP_TRY(parse_modifiers(attached, spec));
	for (char *field; (field = strsep(&rest, ":")); index++) {
		field = op_trim(field);
		if (!rest && is_modifiers(field))
			return parse_modifiers(field, spec);
		if (index == FIELD_COUNT && is_name(field))
			index = FIELD_UNIT_MASK;
		OP_TRY(parse_field(index, field, strings, spec));
	}
	return NULL;
}

static struct op_error *parse(const char *text, bool counting, struct op_interner *strings,
			      struct op_event_spec *ret)
{
	size_t length = name_length(text);
	OP_AUTO_FREE char *name = op_strndup(text, length);
	OP_AUTO_FREE char *rest = op_strdup(text + length);

	*ret = (struct op_event_spec){
		.name = op_intern(strings, op_trim(name)),
		.unit_mask = "",
		.kernel = true,
		.user = true,
	};
	if (!*ret->name)
		return op_error_new(EINVAL, "it has no name");
	if (strchr(name, '/') && strchr(name, '/') == strrchr(name, '/'))
		return op_error_new(EINVAL, "PMU/TERMS/ needs its second slash");
	OP_TRY(parse_fields(rest, counting, strings, ret));
	if (!ret->kernel && !ret->user)
		return op_error_new(EINVAL, "with KERNEL and USER both 0 it would count nothing");
	return NULL;
}

struct op_error *op_event_spec_parse(const char *text, bool counting, struct op_interner *strings,
				     struct op_event_spec *ret)
{
	if (strlen(text) > OP_MAX_SPEC_LENGTH)
		return op_error_new(EINVAL, "the event \"%.20s...\" is longer than %d characters",
				    text, OP_MAX_SPEC_LENGTH);
	struct op_error *error = parse(text, counting, strings, ret);

	return op_error_advise(op_error_prefix(error, "bad event \"%s\"", text), "write %s",
			       counting ? "NAME[:UNITMASK[:KERNEL[:USER]]]" :
					  "NAME[:COUNT[:UNITMASK[:KERNEL[:USER]]]]");
}

char *op_event_spec_format(const struct op_event_spec *spec, bool counting)
{
	struct op_buf text = { 0 };
	bool has_count = !counting && spec->count;

	op_buf_puts(&text, spec->name);
	if (has_count)
		op_buf_printf(&text, ":%" PRIu64, spec->count);
	if (has_count || *spec->unit_mask || !spec->kernel || !spec->user) {
		if (!counting && !has_count && !is_name(spec->unit_mask))
			op_buf_puts(&text, ":");
		op_buf_printf(&text, ":%s:%d:%d", *spec->unit_mask ? spec->unit_mask : "0",
			      spec->kernel, spec->user);
	}
	if (spec->precision || spec->best_precision)
		op_buf_printf(&text, ":%.*s%s", (int)spec->precision, "ppp",
			      spec->best_precision ? "P" : "");
	return op_buf_take_text(&text);
}
