/* oprofiled: the command line, and the life of the process. */
#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

#include "daemon/service/daemon.h"
#include "daemon/service/detach.h"
#include "libop/base/text.h"
#include "libop/cli/cli.h"
#include "libop/control/daemonrc.h"
#include "libop/control/options.h"
#include "libop/control/service.h"

/* In OProfile's oprofiled, an event is NAME:code:counter:COUNT:UNITMASK:KERNEL:USER. */
#define LONG_EVENT_FIELDS 7

enum {
	OPTION_CONFIG = 1,
	OPTION_VERBOSE,
	OPTION_HELP,
	OPTION_VERSION,
	OPTION_EVENTS,
	OPTION_IGNORED,
	OPTION_SEPARATE = 0x100, /* with a bit of enum op_separate */
};

struct arguments {
	struct op_setting_options options;
	char *config_path;
	int foreground, paused;
	bool verbose;
	bool answered; /* help or the version was all that was asked for */
	uint64_t separate_on, separate_off;
};

static void arguments_deinit(struct arguments *arguments)
{
	op_setting_options_deinit(&arguments->options);
	free(arguments->config_path);
}

static struct op_error *take_events(struct arguments *arguments, const char *list)
{
	struct op_string_vec *events = &arguments->options.settings.events;

	OP_TRY(op_setting_options_set(&arguments->options, "event", list));
	op_for_each (event, events) {
		OP_AUTO_STRINGS fields = { 0 };

		op_split(*event, ':', &fields);
		if (fields.count != LONG_EVENT_FIELDS)
			continue;
		free(*event);
		*event = op_asprintf("%s:%s:%s:%s:%s", fields.items[0], fields.items[3],
				     fields.items[4], fields.items[5], fields.items[6]);
	}
	return NULL;
}

static struct op_error *take_option(struct arguments *arguments, int option, const char *value)
{
	bool on;

	if (option == OPTION_EVENTS ||
	    option == OP_FIRST_SETTING_OPTION + (op_setting_find("event") - op_setting_table))
		return take_events(arguments, value);
	if (option >= OP_FIRST_SETTING_OPTION)
		return op_setting_options_take(&arguments->options, option, value);
	if (option & OPTION_SEPARATE) {
		if (!op_setting_parse_switch(value, &on))
			return op_error_new(
				EINVAL, "the --separate-* options take 0 or 1, not \"%s\"", value);
		*(on ? &arguments->separate_on : &arguments->separate_off) |=
			(uint64_t)(option & ~OPTION_SEPARATE);
	} else if (option == OPTION_CONFIG) {
		free(arguments->config_path);
		arguments->config_path = op_absolute_path(value);
	} else if (option == OPTION_VERBOSE) {
		arguments->verbose = true;
		return op_verbose_topics_check(value);
	}
	return NULL;
}

static struct op_error *read_options(const struct poptOption *table, int argc, char **argv,
				     struct arguments *arguments)
{
	OP_AUTO_FREE const char **words = op_cli_expand_prefixes(argc, argv, table, false);
	OP_AUTO_POPT context = poptGetContext(NULL, argc, words, table, 0);
	int option;

	while ((option = poptGetNextOpt(context)) > 0) {
		OP_AUTO_FREE char *value = poptGetOptArg(context);

		if (option == OPTION_HELP)
			poptPrintHelp(context, stdout, 0);
		else if (option == OPTION_VERSION)
			op_cli_print_version();
		arguments->answered = option == OPTION_HELP || option == OPTION_VERSION;
		if (arguments->answered)
			return NULL;
		OP_TRY(take_option(arguments, option, value));
	}
	if (option < -1)
		return op_cli_option_error(context, table, option);
	if (poptPeekArg(context))
		return op_error_new(
			EINVAL, "unexpected \"%s\"; actions are opcontrol's, see oprofiled --help",
			poptPeekArg(context));
	return NULL;
}

static struct op_error *parse_arguments(int argc, char **argv, struct arguments *arguments)
{
	const struct poptOption old[] = {
		{ "events", 0, POPT_ARG_STRING, NULL, OPTION_EVENTS, "as --event", "SPEC,..." },
		{ "separate-lib", 0, POPT_ARG_STRING, NULL, OPTION_SEPARATE | OP_SEPARATE_LIB,
		  "a part of --separate", "0|1" },
		{ "separate-kernel", 0, POPT_ARG_STRING, NULL, OPTION_SEPARATE | OP_SEPARATE_KERNEL,
		  "a part of --separate", "0|1" },
		{ "separate-thread", 0, POPT_ARG_STRING, NULL, OPTION_SEPARATE | OP_SEPARATE_THREAD,
		  "a part of --separate", "0|1" },
		{ "separate-cpu", 0, POPT_ARG_STRING, NULL, OPTION_SEPARATE | OP_SEPARATE_CPU,
		  "a part of --separate", "0|1" },
		{ "xen-image", 0, POPT_ARG_STRING, NULL, OPTION_IGNORED, "has no effect", "FILE" },
		{ "ext-feature", 'x', POPT_ARG_STRING, NULL, OPTION_IGNORED, "has no effect",
		  "LIST" },
		{ NULL, 0, POPT_ARG_INCLUDE_TABLE, arguments->options.ignored, 0, NULL, NULL },
		POPT_TABLEEND
	};
	const struct poptOption table[] = {
		{ "foreground", 0, POPT_ARG_NONE, &arguments->foreground, 0,
		  "do not detach, and log to standard error too", NULL },
		{ "paused", 0, POPT_ARG_NONE, &arguments->paused, 0,
		  "do not sample until opcontrol --start", NULL },
		{ "config", 0, POPT_ARG_STRING, NULL, OPTION_CONFIG,
		  "read settings from FILE; options override it", "FILE" },
		{ "verbose", 'V', POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, OPTION_VERBOSE,
		  "log in detail", "LIST" },
		{ "version", 'v', POPT_ARG_NONE, NULL, OPTION_VERSION, "show the version", NULL },
		{ "help", '?', POPT_ARG_NONE, NULL, OPTION_HELP, "show this help", NULL },
		{ NULL, 0, POPT_ARG_INCLUDE_TABLE, arguments->options.current, 0,
		  "Settings:", NULL },
		{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)old, 0, "From OProfile:", NULL },
		POPT_TABLEEND
	};

	return read_options(table, argc, argv, arguments);
}

static struct op_error *gather_settings(const struct arguments *arguments, struct op_settings *ret)
{
	if (arguments->config_path) {
		OP_AUTO_FREE char *text = NULL;
		struct op_daemonrc_options options = {
			.path = arguments->config_path,
			.skipped = arguments->options.given,
			.notifier = op_cli_notifier(OP_INFO),
		};

		OP_TRY(op_daemonrc_read(arguments->config_path, &text));
		OP_TRY(op_daemonrc_parse(&options, text, ret));
	}
	op_settings_copy(ret, &arguments->options.settings, arguments->options.given);
	ret->separate = (ret->separate & ~arguments->separate_off) | arguments->separate_on;
	if (ret->separate & OP_SEPARATE_KERNEL)
		ret->separate |= OP_SEPARATE_LIB;
	return NULL;
}

/* A service manager says --foreground. opcontrol does not, and may start a service as well. */
static bool is_operators(const struct arguments *arguments, const struct op_settings *settings)
{
	return arguments->config_path &&
	       (arguments->foreground ||
		op_service_is_run_by(arguments->config_path, op_settings_session_dir(settings)));
}

static struct op_error *run(int argc, char **argv, int *ret_status)
{
	OP_CLEANUP(arguments_deinit) struct arguments arguments = { 0 };
	OP_AUTO_SETTINGS settings = { 0 };
	OP_AUTO(opd_daemon) *daemon = NULL;
	int ready_fd = -1;

	op_setting_options_init(&arguments.options);
	OP_TRY(parse_arguments(argc, argv, &arguments));
	if (arguments.answered)
		return NULL;
	OP_TRY(gather_settings(&arguments, &settings));
	opd_tidy_descriptors();
	umask(022);
	signal(SIGCHLD, SIG_DFL);

	struct opd_service_options options = {
		.settings = &settings,
		.config_path = arguments.config_path,
		.is_operators = is_operators(&arguments, &settings),
		.paused = arguments.paused,
		.verbose = arguments.verbose,
	};

	if (options.is_operators)
		op_service_settle_folder(&settings);
	if (arguments.foreground) {
		options.echo = op_cli_notifier(OP_DEBUG);
	} else {
		options.greeting = op_cli_notifier(OP_INFO);
		OP_TRY(opd_detach(&ready_fd, ret_status));
		if (ready_fd < 0)
			return NULL;
	}
	OP_TRY(opd_daemon_create(&options, !arguments.foreground, &daemon));
	if (arguments.foreground)
		opd_tell_manager_ready();
	else
		opd_detach_finish(ready_fd);
	return opd_daemon_run(daemon);
}

int main(int argc, char **argv)
{
	int status = EXIT_SUCCESS;
	struct op_error *error = run(argc, argv, &status);

	return error ? op_cli_finish(error) : status;
}
