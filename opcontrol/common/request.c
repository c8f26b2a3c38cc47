#include "opcontrol/common/request.h"

#include <errno.h>
#include <limits.h>

#include "daemon/collect/pipeline.h"
#include "libop/cli/cli.h"

enum option {
	PID = 1000,
	SYSTEM_WIDE,
	CGROUP,
	EVENTS,
	STACKS,
	DEPTH,
	VMLINUX,
	IGNORED,
	VERSION,
	HELP,
	USAGE,
	SETTING, /* and above: its long name is that of a setting */
};

static const struct poptOption shared_options[] = {
	{ "pid", 'p', POPT_ARG_STRING, NULL, PID, "sample a running process", "PID" },
	{ "system-wide", 's', POPT_ARG_NONE, NULL, SYSTEM_WIDE, "sample the whole machine", NULL },
	{ "cgroup", 0, POPT_ARG_STRING, NULL, CGROUP, "sample a cgroup and those below it",
	  "PATH" },
	{ "events", 'e', POPT_ARG_STRING, NULL, EVENTS,
	  "NAME[:COUNT[:UNITMASK[:KERNEL[:USER]]]]; ophelp lists the names", "SPEC,..." },
	{ "frequency", 'F', POPT_ARG_STRING, NULL, SETTING,
	  "samples a second, for events without a COUNT (999)", "HZ" },
	{ NULL, 'g', POPT_ARG_NONE, NULL, STACKS, "record call stacks", NULL },
	{ "callgraph", 0, POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, DEPTH,
	  "the same, of up to DEPTH frames (512)", "DEPTH" },
	{ "wall", 0, POPT_ARG_NONE, NULL, SETTING + 4,
	  "record waiting beside CPU time, with stacks", NULL },
	{ "unwind", 0, POPT_ARG_STRING, NULL, SETTING + 1,
	  "find callers by unwind rules or frame pointers", "dwarf|fp" },
	{ "stack-size", 0, POPT_ARG_STRING, NULL, SETTING + 2,
	  "how much of the stack --unwind=dwarf looks at", "SIZE" },
	{ "keep-code", 0, POPT_ARG_NONE, NULL, SETTING + 3, "save the hot pages of anonymous code",
	  NULL },
	/* Java's methods have names either way, and no JVM is changed. */
	{ "attach-jvm", 0, POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, IGNORED, NULL, NULL },
	{ "no-java-agent", 0, POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, IGNORED, NULL, NULL },
	{ "ring-size", 0, POPT_ARG_STRING, NULL, SETTING + 5, "the kernel's buffer on each CPU",
	  "SIZE" },
	{ "vmlinux", 'k', POPT_ARG_STRING, NULL, VMLINUX,
	  "the kernel's image, for its lines and code", "FILE" },
	POPT_TABLEEND
};

static const struct poptOption help_options[] = {
	{ "version", 'v', POPT_ARG_NONE, NULL, VERSION, "print the version", NULL },
	{ "help", 'h', POPT_ARG_NONE, NULL, HELP, "print this help", NULL },
	{ NULL, '?', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, HELP, NULL, NULL },
	{ "usage", 'u', POPT_ARG_NONE, NULL, USAGE, "list the options briefly", NULL },
	POPT_TABLEEND
};

static struct op_error *set(struct op_request *request, const char *setting, const char *value)
{
	OP_AUTO_FREE char *name = op_asprintf("--%s", setting);

	return op_setting_parse(op_setting_find(setting), name, value ? value : "yes",
				&request->settings);
}

static const char *name_of(const struct poptOption *options, int val)
{
	while (options->val != val)
		options++;
	return options->longName;
}

static struct op_error *set_target(struct op_request *request, enum opd_target_kind kind)
{
	if (request->target.kind != OPD_TARGET_COMMAND &&
	    (request->target.kind != kind || kind != OPD_TARGET_SYSTEM))
		return op_error_new(EINVAL, "give only one of --pid, --system-wide and --cgroup");
	request->target.kind = kind;
	return NULL;
}

struct op_error *op_request_set_path(char **field, const char *option, const char *value)
{
	if (!*value)
		return op_error_new(EINVAL, "%s needs a path", option);
	free(*field);
	*field = op_strdup(value);
	return NULL;
}

static struct op_error *take_shared(struct op_request *request, int option, const char *value)
{
	struct op_settings *settings = &request->settings;
	uint64_t pid;

	request->has_depth |= option == STACKS || option == DEPTH;
	switch (option) {
	case PID:
		OP_TRY(op_cli_parse_number("--pid", value, 1, INT_MAX, &pid));
		request->target.pid = (pid_t)pid;
		return set_target(request, OPD_TARGET_PROCESS);
	case SYSTEM_WIDE:
		return set_target(request, OPD_TARGET_SYSTEM);
	case CGROUP:
		OP_TRY(op_request_set_path(&settings->cgroup, "--cgroup", value));
		request->target.cgroup = settings->cgroup;
		return set_target(request, OPD_TARGET_CGROUP);
	case EVENTS:
		op_vec_push(&settings->events, op_strdup(value));
		return NULL;
	case STACKS:
		settings->callgraph = settings->callgraph ?: OPD_DEFAULT_STACK_DEPTH;
		return NULL;
	case DEPTH:
		return set(request, "callgraph", value ? value : "");
	case IGNORED:
		return NULL;
	case VMLINUX:
		return op_request_set_path(&settings->vmlinux, "--vmlinux", value);
	default:
		return set(request, name_of(shared_options, option), value);
	}
}

static struct op_error *take(poptContext context, const struct op_request_command *command,
			     struct op_request *request, int option)
{
	OP_AUTO_FREE char *value = poptGetOptArg(context);

	if (option < OP_REQUEST_SETTING(0))
		return command->take(command->context, option, value);
	if (option < PID)
		return set(request, name_of(command->options, option), value);
	if (option == HELP)
		poptPrintHelp(context, stdout, 0);
	else if (option == USAGE)
		poptPrintUsage(context, stdout, 0);
	else if (option == VERSION)
		op_cli_print_version();
	else
		return take_shared(request, option, value);
	request->answered = true;
	return NULL;
}

struct op_error *op_request_parse(int argc, char **argv, const struct op_request_command *command,
				  struct op_request *request)
{
	const struct poptOption table[] = {
		{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)shared_options, 0, NULL, NULL },
		{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)command->options, 0, NULL, NULL },
		{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)help_options, 0, NULL, NULL },
		POPT_TABLEEND
	};
	OP_AUTO_FREE const char **words = op_cli_expand_prefixes(argc, argv, table, true);
	int option, command_length = 0;

	/* popt would take the command for the value of an option that need not have one. */
	for (const char **word = words; *word; word++)
		if (!strcmp(*word, "--callgraph"))
			*word = "-g";
	if (command->settle)
		command->settle(words);

	OP_AUTO_POPT context = poptGetContext(NULL, argc, words, table, POPT_CONTEXT_POSIXMEHARDER);

	poptSetOtherOptionHelp(context, command->usage);
	request->target.kind = OPD_TARGET_COMMAND;
	while (!request->answered && (option = poptGetNextOpt(context)) != -1) {
		if (option < 0)
			return op_cli_option_error(context, table, option);
		OP_TRY(take(context, command, request, option));
	}
	while (poptGetArg(context))
		command_length++;
	if (command_length)
		request->command = (const char *const *)argv + argc - command_length;
	return NULL;
}
