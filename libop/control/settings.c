#include "libop/control/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libop/event/event.h"
#include "libop/event/spec.h"
#include "libop/event/waits.h"
#include "libop/store/reader.h"

/* So that the longest list is still a value. */
#define MAX_EVENT_LENGTH (OP_SETTING_MAX_LENGTH / OP_MAX_EVENTS - 1)

struct unit {
	const char *suffix;
	uint64_t scale;
};

/* Each list ends with the unit that divides everything. */
static const struct unit size_units[] = {
	{ "T", UINT64_C(1) << 40 }, { "G", 1 << 30 }, { "M", 1 << 20 }, { "K", 1 << 10 }, { "", 1 },
};
static const struct unit time_units[] = {
	{ "d", OP_DAY },    { "h", OP_HOUR },	      { "m", OP_MINUTE },
	{ "s", OP_SECOND }, { "ms", OP_MILLISECOND },
};

static const struct {
	const char *word;
	uint64_t bits;
} separate_words[] = {
	{ "library", OP_SEPARATE_LIB },
	{ "kernel", OP_SEPARATE_KERNEL | OP_SEPARATE_LIB },
	{ "thread", OP_SEPARATE_THREAD },
	{ "cpu", OP_SEPARATE_CPU },
	{ "lib", OP_SEPARATE_LIB },
	{ "all", OP_SEPARATE_LIB | OP_SEPARATE_KERNEL | OP_SEPARATE_THREAD | OP_SEPARATE_CPU },
	{ "none", 0 },
};
#define SEPARATE_WORDS_SHOWN 4

static void *field(const struct op_setting *setting, const struct op_settings *settings)
{
	return (char *)settings + setting->offset;
}

static void reset(const struct op_setting *setting, struct op_settings *settings)
{
	if (setting->kind == OP_SETTING_EVENTS) {
		op_string_vec_deinit(&settings->events);
	} else if (setting->kind == OP_SETTING_TEXT) {
		char **text = field(setting, settings);

		free(op_steal(*text));
	} else {
		*(uint64_t *)field(setting, settings) = 0;
	}
}

void op_settings_deinit(struct op_settings *settings)
{
	op_for_each_setting (setting)
		reset(setting, settings);
}

const struct op_setting *op_setting_find(const char *option)
{
	op_for_each_setting (setting)
		if (!strcmp(setting->option, option))
			return setting;
	return NULL;
}

static bool is_one_of(const char *text, const char *const *words)
{
	for (; *words; words++)
		if (!strcasecmp(text, *words))
			return true;
	return false;
}

bool op_setting_parse_switch(const char *text, bool *ret)
{
	*ret = is_one_of(text, (const char *[]){ "1", "yes", "on", "true", NULL });
	return *ret || is_one_of(text, (const char *[]){ "0", "no", "off", "false", NULL });
}

static char *format_amount(enum op_setting_kind kind, uint64_t value)
{
	if (kind == OP_SETTING_NUMBER)
		return op_asprintf("%" PRIu64, value);

	const struct unit *unit = kind == OP_SETTING_SIZE ? size_units : time_units;

	while (value % unit->scale)
		unit++;
	return op_asprintf("%" PRIu64 "%s", value / unit->scale, unit->suffix);
}

static struct op_error *refuse_amount(const struct op_setting *setting, const char *name,
				      const char *text)
{
	OP_AUTO_FREE char *min = format_amount(setting->kind, setting->min);
	OP_AUTO_FREE char *max = format_amount(setting->kind, setting->max);

	if (setting->max == INT64_MAX)
		return op_error_new(EINVAL,
				    "%s takes a size such as 500M or 2G, at least %s, not \"%s\"",
				    name, min, text);
	return op_error_new(EINVAL, "%s takes %s from %s to %s, not \"%s\"", name,
			    setting->kind == OP_SETTING_NUMBER ? "a whole number" :
			    setting->kind == OP_SETTING_SIZE   ? "a size" :
								 "a time (in ms, s, m, h, d or w)",
			    min, max, text);
}

static struct op_error *parse_amount(const struct op_setting *setting, const char *name,
				     const char *text, uint64_t *ret)
{
	uint64_t value = 0;
	bool read = setting->kind == OP_SETTING_NUMBER ? op_parse_u64(text, &value) :
		    setting->kind == OP_SETTING_SIZE   ? op_parse_size(text, &value) :
							 op_parse_duration(text, &value);
	bool is_no_limit = !value && !strcmp(setting->default_text, "none");

	if (setting->kind == OP_SETTING_DURATION)
		value -= value % OP_MILLISECOND;
	/* The kernel's largest copy is a few bytes short of the 64K that people ask for. */
	if (setting->max == OP_SETTING_MAX_STACK_SIZE && value == 65536)
		value = setting->max;
	if (!read || value > setting->max || (value < setting->min && !is_no_limit))
		return refuse_amount(setting, name, text);
	*ret = value;
	return NULL;
}

static struct op_error *parse_switch(const char *name, const char *text, uint64_t *ret)
{
	bool on;

	if (!op_setting_parse_switch(text, &on))
		return op_error_new(EINVAL, "%s takes yes or no, not \"%s\"", name, text);
	*ret = on;
	return NULL;
}

static struct op_error *parse_choice(const struct op_setting *setting, const char *name,
				     const char *text, uint64_t *ret)
{
	for (size_t i = 0; setting->choices[i]; i++) {
		if (!strcasecmp(text, setting->choices[i])) {
			*ret = i;
			return NULL;
		}
	}
	return op_error_new(EINVAL, "%s takes one of %s, not \"%s\"", name, setting->value_name,
			    text);
}

static struct op_error *parse_separate(const char *name, char *text, uint64_t *ret)
{
	uint64_t bits = 0;
	char *rest = NULL;

	for (char *word = strtok_r(text, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
		size_t i = 0;

		while (i < OP_ARRAY_SIZE(separate_words) &&
		       strcasecmp(word, separate_words[i].word) != 0)
			i++;
		if (i == OP_ARRAY_SIZE(separate_words))
			return op_error_new(
				EINVAL,
				"%s takes a list of lib, kernel, thread and cpu, or all or none, not \"%s\"",
				name, word);
		bits = separate_words[i].bits ? bits | separate_words[i].bits : 0;
	}
	*ret = bits;
	return NULL;
}

static struct op_error *parse_events(const char *name, const char *list, struct op_string_vec *ret)
{
	OP_AUTO_STRINGS added = { 0 };

	op_event_spec_split(list, &added);
	op_for_each (event, &added) {
		size_t slashes = 0;

		for (const char *c = *event; *c; c++)
			slashes += *c == '/';
		if (!strcasecmp(*event, "default"))
			return op_error_new(EINVAL, "%s takes \"default\" alone, and not in a list",
					    name);
		/* An open slash would swallow the next event when the list is read again. */
		if (strlen(*event) > MAX_EVENT_LENGTH || slashes % 2)
			return op_error_new(EINVAL, "%s: \"%.40s\" is no event; ophelp lists them",
					    name, *event);
	}
	if (ret->count + added.count > OP_MAX_EVENTS)
		return op_error_new(EINVAL, "%s: at most %d events can be sampled at once", name,
				    OP_MAX_EVENTS);
	op_for_each (event, &added)
		op_vec_push(ret, op_steal(*event));
	return NULL;
}

static struct op_error *check_text(const char *name, const char *text)
{
	if (strlen(text) >= OP_SETTING_MAX_LENGTH)
		return op_error_new(EINVAL, "%s takes fewer than %d characters", name,
				    OP_SETTING_MAX_LENGTH);
	for (const char *c = text; *c; c++)
		if ((unsigned char)*c < ' ')
			return op_error_new(EINVAL, "%s takes no control characters, as in \"%s\"",
					    name, text);
	return NULL;
}

static bool means_default(const struct op_setting *setting, const char *text)
{
	bool is_unset_word =
		is_one_of(setting->default_text, (const char *[]){ "none", "all", NULL });

	return !*text || !strcasecmp(text, "default") ||
	       (is_unset_word && !strcasecmp(text, setting->default_text)) ||
	       (is_unset_word && !strcasecmp(text, "none"));
}

struct op_error *op_setting_parse(const struct op_setting *setting, const char *name,
				  const char *text, struct op_settings *settings)
{
	OP_AUTO_FREE char *copy = op_strdup(text);
	char *value = op_trim(copy);
	void *ret = field(setting, settings);

	OP_TRY(check_text(name, value));
	if (means_default(setting, value)) {
		reset(setting, settings);
		return NULL;
	}
	switch (setting->kind) {
	case OP_SETTING_NUMBER:
	case OP_SETTING_SIZE:
	case OP_SETTING_DURATION:
		return parse_amount(setting, name, value, ret);
	case OP_SETTING_SWITCH:
		return parse_switch(name, value, ret);
	case OP_SETTING_CHOICE:
		return parse_choice(setting, name, value, ret);
	case OP_SETTING_SEPARATE:
		return parse_separate(name, value, ret);
	case OP_SETTING_EVENTS:
		return parse_events(name, value, ret);
	case OP_SETTING_TEXT:
		reset(setting, settings);
		*(char **)ret = op_strdup(value);
		break;
	}
	return NULL;
}

bool op_setting_is_default(const struct op_setting *setting, const struct op_settings *settings)
{
	if (setting->kind == OP_SETTING_EVENTS)
		return !settings->events.count;
	if (setting->kind == OP_SETTING_TEXT)
		return !*(char **)field(setting, settings);
	return !*(uint64_t *)field(setting, settings);
}

char *op_setting_format(const struct op_setting *setting, const struct op_settings *settings)
{
	const void *value = field(setting, settings);
	OP_AUTO_BUF list = { 0 };

	if (op_setting_is_default(setting, settings))
		return op_strdup(setting->default_text);
	switch (setting->kind) {
	case OP_SETTING_NUMBER:
	case OP_SETTING_SIZE:
	case OP_SETTING_DURATION:
		return format_amount(setting->kind, *(const uint64_t *)value);
	case OP_SETTING_SWITCH:
		return op_strdup("yes");
	case OP_SETTING_CHOICE:
		return op_strdup(setting->choices[*(const uint64_t *)value]);
	case OP_SETTING_TEXT:
		return op_strdup(*(char *const *)value);
	case OP_SETTING_SEPARATE:
		for (size_t i = 0; i < SEPARATE_WORDS_SHOWN; i++)
			if (settings->separate & (UINT64_C(1) << i))
				op_buf_printf(&list, "%s%s", list.count ? " " : "",
					      separate_words[i].word);
		break;
	case OP_SETTING_EVENTS:
		op_for_each (event, &settings->events)
			op_buf_printf(&list, "%s%s", list.count ? "," : "", *event);
		break;
	}
	return op_buf_take_text(&list);
}

void op_settings_copy(struct op_settings *into, const struct op_settings *from, uint32_t mask)
{
	op_for_each_setting (setting) {
		if (!(mask & op_setting_bit(setting)))
			continue;
		reset(setting, into);
		if (op_setting_is_default(setting, from))
			continue;
		if (setting->kind == OP_SETTING_EVENTS)
			op_for_each (event, &from->events)
				op_vec_push(&into->events, op_strdup(*event));
		else if (setting->kind == OP_SETTING_TEXT)
			*(char **)field(setting, into) = op_strdup(*(char **)field(setting, from));
		else
			*(uint64_t *)field(setting, into) = *(uint64_t *)field(setting, from);
	}
}

uint32_t op_settings_compare(const struct op_settings *a, const struct op_settings *b)
{
	uint32_t mask = 0;

	op_for_each_setting (setting) {
		OP_AUTO_FREE char *in_a = op_setting_format(setting, a);
		OP_AUTO_FREE char *in_b = op_setting_format(setting, b);

		if (strcmp(in_a, in_b) != 0)
			mask |= op_setting_bit(setting);
	}
	return mask;
}

uint32_t op_settings_stack_depth(const struct op_settings *settings)
{
	bool has_waits = settings->wall;

	op_for_each (list, &settings->events)
		has_waits |= op_wait_is_named(*list);
	return has_waits && !settings->callgraph ? OP_SETTING_USUAL_DEPTH :
						   (uint32_t)settings->callgraph;
}

const char *op_settings_session_dir(const struct op_settings *settings)
{
	return settings->session_dir ? settings->session_dir : OP_DEFAULT_SESSION_DIR;
}
