#include "libop/control/daemonrc.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <strings.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/control/options.h"
#include "libop/event/event.h"

#define EVENT_PREFIX "CHOSEN_EVENTS_"
#define EVENT_COUNT_KEY "NR_CHOSEN"

/* By bit of enum op_separate. */
static const char *const separate_keys[] = { "SEPARATE_LIB", "SEPARATE_KERNEL", "SEPARATE_THREAD",
					     "SEPARATE_CPU" };

/* A line, cut up in place. One that holds no assignment has no key. */
struct line {
	char *key;
	char *value;
	const char *fault;
};

static char *unquote(char *text, const char **ret_fault)
{
	char *out = text, *end = text, quote = '\0';
	bool after_space = false;

	for (const char *in = text; *in; in++) {
		if (!quote && *in == '#' && (after_space || in == text))
			break;
		after_space = !quote && isspace((unsigned char)*in);
		if (*in == quote) {
			quote = '\0';
		} else if (!quote && (*in == '"' || *in == '\'')) {
			quote = *in;
		} else if (*in == '\\' && quote != '\'' && in[1] &&
			   strchr(quote ? "\"\\$`" : "\"\\$`' #", in[1])) {
			*out++ = *++in;
		} else if (*in == '$' && quote != '\'') {
			*ret_fault = "variables are not expanded; write the value out";
		} else {
			*out++ = *in;
		}
		if (!after_space)
			end = out;
	}
	if (quote)
		*ret_fault = "a quote is not closed";
	*end = '\0';
	return text;
}

static struct line cut_line(char *text)
{
	struct line line = { 0 };

	text = op_trim(op_skip_bom(text));
	if (!*text || *text == '#' || *text == ';')
		return line;
	if (op_starts_with(text, "export "))
		text += strlen("export ");

	char *equals = strchr(text, '=');

	if (!equals || equals == text) {
		line.fault = "expected KEY=value";
		return line;
	}
	*equals = '\0';
	line.key = op_trim(text);
	for (char *c = line.key; *c; c++) {
		if (*c == '-')
			*c = '_';
		else if (*c >= 'a' && *c <= 'z')
			*c = (char)(*c - 'a' + 'A');
	}
	line.value = unquote(op_trim(equals + 1), &line.fault);
	return line;
}

static int separate_bit_of(const char *key)
{
	for (size_t i = 0; i < OP_ARRAY_SIZE(separate_keys); i++)
		if (!strcmp(key, separate_keys[i]))
			return 1 << i;
	return 0;
}

/* The setting that a key holds, or holds a part of. The name of its option is a key too. */
static const struct op_setting *setting_of(const char *key)
{
	if (op_starts_with(key, EVENT_PREFIX) || !strcmp(key, EVENT_COUNT_KEY))
		return op_setting_find("event");
	if (separate_bit_of(key))
		return op_setting_find("separate");
	op_for_each_setting (setting)
		if (!strcmp(key, setting->key) || !strcasecmp(key, setting->option))
			return setting;
	return NULL;
}

struct parser {
	const struct op_daemonrc_options *options;
	struct op_settings *settings;
	const char *events[OP_MAX_EVENTS];
	uint64_t event_count; /* UINT64_MAX until the file gives it */
	uint32_t faulty; /* the settings that have a bad line */
};

static struct op_error *parse_event_part(struct parser *parser, const struct line *line)
{
	uint64_t number = 0;

	if (!strcmp(line->key, EVENT_COUNT_KEY)) {
		if (*line->value && (!op_parse_u64(line->value, &number) || number > OP_MAX_EVENTS))
			return op_error_new(EINVAL, "%s takes a whole number up to %d, not \"%s\"",
					    line->key, OP_MAX_EVENTS, line->value);
		parser->event_count = *line->value ? number : UINT64_MAX;
		return NULL;
	}
	if (op_starts_with(line->key, EVENT_PREFIX) &&
	    (!op_parse_u64(line->key + strlen(EVENT_PREFIX), &number) || number >= OP_MAX_EVENTS))
		return op_error_new(EINVAL, "events are numbered from %s0 to %s%d", EVENT_PREFIX,
				    EVENT_PREFIX, OP_MAX_EVENTS - 1);
	parser->events[number] = *line->value ? line->value : NULL;
	return NULL;
}

static struct op_error *parse_separate_part(struct op_settings *settings, const struct line *line)
{
	uint64_t bit = (uint64_t)separate_bit_of(line->key);
	bool on = false;

	if (*line->value && !op_setting_parse_switch(line->value, &on))
		return op_error_new(EINVAL, "%s takes 0 or 1, not \"%s\"", line->key, line->value);
	settings->separate = on ? settings->separate | bit : settings->separate & ~bit;
	return NULL;
}

static struct op_error *parse_line(struct parser *parser, const struct op_setting *setting,
				   const struct line *line)
{
	if (line->fault)
		return op_error_new(EINVAL, "%s", line->fault);
	if (setting->kind == OP_SETTING_EVENTS)
		return parse_event_part(parser, line);
	if (separate_bit_of(line->key))
		return parse_separate_part(parser->settings, line);
	/* It would mean another folder to each command. */
	if (setting == op_setting_find("session-dir") && *line->value && *line->value != '/' &&
	    strcasecmp(line->value, "default") != 0)
		return op_error_new(EINVAL, "%s takes a path that begins with /, not \"%s\"",
				    line->key, line->value);
	return op_setting_parse(setting, line->key, line->value, parser->settings);
}

static struct op_error *gather_events(const struct parser *parser)
{
	const struct op_setting *setting = op_setting_find("event");
	bool counted = parser->event_count != UINT64_MAX;

	for (size_t i = 0; i < OP_MAX_EVENTS; i++) {
		OP_AUTO_FREE char *key = op_asprintf(EVENT_PREFIX "%zu", i);

		if (counted && (i < parser->event_count) != !!parser->events[i])
			return op_error_new(EINVAL, "%s is %" PRIu64 ", but %s is %s",
					    EVENT_COUNT_KEY, parser->event_count, key,
					    parser->events[i] ? "set too" : "not set");
		if (parser->events[i])
			OP_TRY(op_setting_parse(setting, key, parser->events[i], parser->settings));
	}
	return NULL;
}

static void warn_of_key(const struct op_daemonrc_options *options, unsigned number, const char *key)
{
	const char *nearest = NULL;

	for (size_t i = 0; i < OP_IGNORED_SETTING_COUNT; i++)
		if (!strcmp(key, op_ignored_settings[i].key))
			return;
	op_for_each_setting (setting)
		if (strlen(key) < 40 && op_edit_distance(key, setting->key) < 3)
			nearest = setting->key;
	op_notify(options->notifier, OP_WARNING,
		  "%s, line %u: ignoring the unknown setting %.40s%s%s%s", options->path, number,
		  key, nearest ? "; did you mean " : "", nearest ? nearest : "",
		  nearest ? "?" : "");
}

/* Returns the error with its place and the way out, unless a warning will do. */
static struct op_error *judge(struct parser *parser, const struct op_setting *setting,
			      unsigned number, struct op_error *error)
{
	const struct op_daemonrc_options *options = parser->options;

	if (!error)
		return NULL;
	parser->faulty |= setting ? op_setting_bit(setting) : 0;
	error = number ? op_error_prefix(error, "%s, line %u", options->path, number) :
			 op_error_prefix(error, "%s", options->path);
	error = setting ?
			op_error_advise(error, "mend the file, or set --%s anew", setting->option) :
			op_error_advise(error, "mend the line or remove it");
	if (setting ? !(options->tolerated & op_setting_bit(setting)) : !options->tolerated)
		return error;
	op_notify_error(options->notifier, error);
	return NULL;
}

static struct op_error *parse_text(const struct op_daemonrc_options *options, const char *text,
				   struct op_settings *ret, uint32_t *ret_faulty)
{
	struct parser parser = { .options = options, .settings = ret, .event_count = UINT64_MAX };
	OP_AUTO_FREE char *copy = op_strdup(text);
	char *rest = copy;
	unsigned number = 0;

	for (char *line_text; (line_text = op_next_line(&rest));) {
		struct line line = cut_line(line_text);
		const struct op_setting *setting = line.key ? setting_of(line.key) : NULL;

		number++;
		if (line.key && !setting)
			warn_of_key(options, number, line.key);
		else if (setting ? !(options->skipped & op_setting_bit(setting)) : !!line.fault)
			OP_TRY(judge(&parser, setting, number,
				     parse_line(&parser, setting, &line)));
	}
	if (ret->separate & OP_SEPARATE_KERNEL)
		ret->separate |= OP_SEPARATE_LIB;
	OP_TRY(judge(&parser, op_setting_find("event"), 0, gather_events(&parser)));
	*ret_faulty = parser.faulty;
	return NULL;
}

struct op_error *op_daemonrc_parse(const struct op_daemonrc_options *options, const char *text,
				   struct op_settings *ret)
{
	uint32_t faulty;

	return parse_text(options, text, ret, &faulty);
}

struct op_error *op_daemonrc_read(const char *path, char **ret)
{
	OP_AUTO_BUF text = { 0 };

	OP_TRY(op_file_read(AT_FDCWD, path, OP_DAEMONRC_MAX_SIZE, &text));
	if (strlen(op_buf_text(&text)) != text.count)
		return op_error_new(EINVAL, "%s is not plain text; save it as UTF-8, or remove it",
				    path);
	/* Lines that end in a lone CR. */
	for (char *c = op_buf_text(&text); *c; c++)
		if (c[0] == '\r' && c[1] != '\n')
			*c = '\n';
	*ret = op_buf_take_text(&text);
	return NULL;
}

struct op_error *op_daemonrc_parse_session_dir(const char *path, const char *text, char **ret)
{
	uint32_t others = ~op_setting_bit(op_setting_find("session-dir"));
	struct op_daemonrc_options options = { path, .skipped = others, .tolerated = others };
	OP_AUTO_SETTINGS settings = { 0 };

	OP_TRY(op_daemonrc_parse(&options, text, &settings));
	*ret = op_strdup(op_settings_session_dir(&settings));
	return NULL;
}

struct op_error *op_daemonrc_session_dir(const char *path, char **ret)
{
	OP_AUTO_FREE char *text = NULL;
	OP_AUTO(op_error) *error = op_daemonrc_read(path, &text);

	if (error && error->code != ENOENT)
		return op_steal(error);
	return op_daemonrc_parse_session_dir(path, text ? text : "", ret);
}

char *op_daemonrc_of_user(void)
{
	const char *home = getenv("HOME");

	if (!home || !*home) {
		const struct passwd *user = getpwuid(geteuid());

		if (!user)
			return NULL;
		home = user->pw_dir;
	}

	OP_AUTO_FREE char *path = op_asprintf("%s/.oprofile/daemonrc", home);

	return op_absolute_path(path);
}

static void put_line(struct op_buf *out, const char *key, const char *value)
{
	op_buf_printf(out, "%s=", key);
	if (!strpbrk(value, " \"'\\$`#;&|<>()~")) {
		op_buf_printf(out, "%s\n", value);
		return;
	}
	op_buf_puts(out, "\"");
	for (; *value; value++)
		op_buf_printf(out, "%s%c", strchr("\"\\$`", *value) ? "\\" : "", *value);
	op_buf_puts(out, "\"\n");
}

static void put_setting(struct op_buf *out, const struct op_setting *setting,
			const struct op_settings *settings)
{
	OP_AUTO_FREE char *value = op_setting_format(setting, settings);

	if (setting->kind == OP_SETTING_EVENTS) {
		for (size_t i = 0; i < settings->events.count; i++) {
			OP_AUTO_FREE char *key = op_asprintf(EVENT_PREFIX "%zu", i);

			put_line(out, key, settings->events.items[i]);
		}
		op_buf_printf(out, EVENT_COUNT_KEY "=%zu\n", settings->events.count);
	} else if (setting->kind == OP_SETTING_SEPARATE) {
		for (size_t i = 0; i < OP_ARRAY_SIZE(separate_keys); i++)
			put_line(out, separate_keys[i], settings->separate >> i & 1 ? "1" : "0");
	} else {
		/* OProfile leaves an image filter that is not set empty. */
		bool unset = op_setting_is_default(setting, settings) && !strcmp(value, "all");

		put_line(out, setting->key, unset ? "" : value);
	}
}

/* The settings whose lines in `text` are right already. */
static uint32_t settled_in(const char *text, const struct op_settings *settings)
{
	struct op_daemonrc_options options = { .path = "", .tolerated = OP_ALL_SETTINGS };
	OP_AUTO_SETTINGS old = { 0 };
	uint32_t faulty = OP_ALL_SETTINGS;

	op_error_destroy(parse_text(&options, text, &old, &faulty));
	return ~(faulty | op_settings_compare(&old, settings));
}

char *op_daemonrc_format(const char *old_text, const struct op_settings *settings)
{
	OP_AUTO_FREE char *copy = op_strdup(old_text);
	char *rest = op_skip_bom(copy);
	uint32_t settled = settled_in(old_text, settings), written = 0;
	OP_AUTO_BUF out = { 0 };

	for (const char *text; (text = op_next_line(&rest));) {
		OP_AUTO_FREE char *scratch = op_strdup(text);
		struct line line = cut_line(scratch);
		const struct op_setting *setting = line.key ? setting_of(line.key) : NULL;
		uint32_t bit = setting ? op_setting_bit(setting) : 0;

		if (!setting || (settled & bit))
			op_buf_printf(&out, "%s\n", text);
		else if (!(written & bit))
			put_setting(&out, setting, settings);
		written |= bit;
	}
	op_for_each_setting (setting)
		if (!(written & op_setting_bit(setting)) &&
		    ((setting->always_stored && !*old_text) ||
		     !op_setting_is_default(setting, settings)))
			put_setting(&out, setting, settings);
	return op_buf_take_text(&out);
}
