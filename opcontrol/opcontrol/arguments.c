#include "opcontrol/opcontrol/arguments.h"

#include <errno.h>
#include <strings.h>

#include "libop/base/text.h"
#include "libop/cli/cli.h"
#include "libop/control/service.h"

enum { OPTION_CONFIG = ACTION_COUNT, OPTION_SYSTEM, OPTION_VERBOSE };

#define ACTION(action, name, letter, help) \
	[(action)-1] = { name, letter, POPT_ARG_NONE, NULL, action, help, NULL }

static const struct poptOption actions[ACTION_COUNT] = {
	ACTION(ACTION_START, "start", 's', "start sampling, and the daemon if need be"),
	ACTION(ACTION_START_DAEMON, "start-daemon", 0, "start the daemon, paused"),
	ACTION(ACTION_DUMP, "dump", 'd', "return once every sample so far is on disk"),
	ACTION(ACTION_STOP, "stop", 't', "dump, and pause sampling"),
	ACTION(ACTION_SHUTDOWN, "shutdown", 'h', "dump, and end the daemon"),
	ACTION(ACTION_RESET, "reset", 0, "erase the current session"),
	[ACTION_SAVE - 1] = { "save", 0, POPT_ARG_STRING, NULL, ACTION_SAVE,
			      "keep the current session as NAME, and begin a new one", "NAME" },
	ACTION(ACTION_STATUS, "status", 0, "show the daemon's state and the settings"),
	ACTION(ACTION_CHECK, "check", 0, "show what you can record here, and how to get the rest"),
	ACTION(ACTION_SETUP, "setup", 0, "store settings; any setting implies it"),
	ACTION(ACTION_LIST_EVENTS, "list-events", 'l', "list the events, as ophelp does"),
	ACTION(ACTION_INIT, "init", 0, "does nothing: there is no module to load"),
	ACTION(ACTION_DEINIT, "deinit", 0, "end the daemon, if there is one"),
	ACTION(ACTION_VERSION, "version", 'v', "show the version"),
	ACTION(ACTION_HELP, "help", '?', "show this help"),
};

static const struct poptOption modifiers[] = {
	{ "config", 0, POPT_ARG_STRING, NULL, OPTION_CONFIG,
	  "use the settings in FILE, not ~/.oprofile/daemonrc", "FILE" },
	{ "system", 0, POPT_ARG_NONE, NULL, OPTION_SYSTEM,
	  "act on the service, its settings and its history", NULL },
	{ "verbose", 'V', POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, OPTION_VERBOSE,
	  "have the daemon that this starts log in detail", "LIST" },
	POPT_TABLEEND
};

static const char *action_name(enum action action)
{
	return actions[action - 1].longName;
}

bool action_stores(enum action action)
{
	return action == ACTION_SETUP || action == ACTION_START || action == ACTION_START_DAEMON;
}

void arguments_deinit(struct arguments *arguments)
{
	op_setting_options_deinit(&arguments->options);
	free(arguments->save_name);
	free(arguments->config_path);
}

static enum action find_verb(const char *word)
{
	for (enum action action = ACTION_START; action < ACTION_COUNT; action++)
		if (!strcasecmp(word, action_name(action)))
			return action;
	return ACTION_NONE;
}

static struct op_error *take_action(struct arguments *arguments, enum action action)
{
	/* OProfile's scripts say "--setup SETTINGS --start". */
	if (action == ACTION_SETUP && action_stores(arguments->action))
		return NULL;
	if (arguments->action == ACTION_SETUP && action_stores(action))
		arguments->action = ACTION_NONE;
	if (arguments->action && (arguments->action != action || action == ACTION_SAVE))
		return op_error_new(
			EINVAL, "--%s and --%s cannot be combined; give one action in each command",
			action_name(arguments->action), action_name(action));
	arguments->action = action;
	return NULL;
}

static struct op_error *take_word(struct arguments *arguments, const char *word)
{
	if (arguments->action == ACTION_SAVE && !arguments->save_name) {
		arguments->save_name = op_strdup(word);
		return NULL;
	}
	if (find_verb(word))
		return take_action(arguments, find_verb(word));

	enum action nearest = ACTION_NONE;
	unsigned least = 3;

	for (enum action action = ACTION_START; action < ACTION_COUNT && strlen(word) < 40;
	     action++) {
		unsigned distance = op_edit_distance(word, action_name(action));

		if (distance < least) {
			least = distance;
			nearest = action;
		}
	}
	if (nearest)
		return op_error_new(EINVAL,
				    "unknown action \"%s\"; did you mean %s? See opcontrol --help",
				    word, action_name(nearest));
	return op_error_new(EINVAL, "unknown action \"%s\"; see opcontrol --help", word);
}

static bool has_optional_value(int option)
{
	int index = option - OP_FIRST_SETTING_OPTION;

	return option == OPTION_VERBOSE || (index >= 0 && index < OP_SETTING_COUNT &&
					    op_setting_table[index].kind == OP_SETTING_SWITCH);
}

static struct op_error *take_option(struct arguments *arguments, int option, const char *value)
{
	/* In "opcontrol -V start", popt takes the verb for the option's value. */
	if (value && has_optional_value(option) && find_verb(value)) {
		OP_TRY(take_word(arguments, value));
		value = NULL;
	}
	if (option >= OP_FIRST_SETTING_OPTION)
		return op_setting_options_take(&arguments->options, option, value);
	if (option == OPTION_VERBOSE) {
		arguments->verbose = true;
		return op_verbose_topics_check(value);
	}
	if (!value)
		value = "";
	if (option == OPTION_CONFIG || option == OPTION_SYSTEM) {
		free(arguments->config_path);
		arguments->config_path =
			option == OPTION_CONFIG ? op_absolute_path(value) : op_service_config();
		return NULL;
	}
	if (!option)
		return take_word(arguments, value);
	OP_TRY(take_action(arguments, (enum action)option));
	return option == ACTION_SAVE ? take_word(arguments, value) : NULL;
}

static struct op_error *check_combination(struct arguments *arguments)
{
	uint32_t given = arguments->options.given;
	bool has_setting = given || arguments->options.has_ignored;

	if (!arguments->action && has_setting)
		arguments->action = ACTION_SETUP;
	if (!arguments->action)
		return op_error_new(EINVAL, "no action or setting was given; see opcontrol --help");
	if (arguments->action == ACTION_SETUP && !has_setting)
		return op_error_new(EINVAL,
				    "--setup needs a setting to store; see opcontrol --help");
	if (arguments->action == ACTION_SAVE && !arguments->save_name)
		return op_error_new(EINVAL, "save needs a name, as in opcontrol save before-fix");
	op_for_each_setting (setting)
		if ((given & op_setting_bit(setting)) && !action_stores(arguments->action) &&
		    setting != op_setting_find("session-dir"))
			return op_error_new(
				EINVAL,
				"--%s is a setting, and does not go with --%s; give it alone, or with --start",
				setting->option, action_name(arguments->action));
	return NULL;
}

struct op_error *arguments_parse(int argc, char **argv, struct arguments *ret)
{
	const struct poptOption table[] = {
		{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)actions, 0,
		  "Actions, one in each command; the dashes may be left out:", NULL },
		{ NULL, 0, POPT_ARG_INCLUDE_TABLE, ret->options.current, 0,
		  "Settings, which are stored; the value \"default\" puts one back:", NULL },
		{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)modifiers, 0, "Other options:", NULL },
		{ NULL, 0, POPT_ARG_INCLUDE_TABLE, ret->options.ignored, 0,
		  "Accepted for OProfile's scripts:", NULL },
		POPT_TABLEEND
	};

	op_setting_options_init(&ret->options);

	OP_AUTO_FREE const char **words = op_cli_expand_prefixes(argc, argv, table, false);
	OP_AUTO_POPT context = poptGetContext(NULL, argc, words, table, POPT_CONTEXT_ARG_OPTS);
	int option;

	while ((option = poptGetNextOpt(context)) >= 0 && option != ACTION_HELP) {
		OP_AUTO_FREE char *value = poptGetOptArg(context);

		OP_TRY(take_option(ret, option, value));
	}
	if (option < -1)
		return op_cli_option_error(context, table, option);
	if (argc > 1 && option != ACTION_HELP && ret->action != ACTION_HELP)
		return check_combination(ret);
	ret->action = ACTION_HELP;
	poptSetOtherOptionHelp(context, "[SETTING...] [ACTION]");
	poptPrintHelp(context, stderr, 0);
	return NULL;
}
