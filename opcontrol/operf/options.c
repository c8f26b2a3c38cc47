#include "opcontrol/operf/options.h"

#include <errno.h>
#include <limits.h>
#include <strings.h>

#include "daemon/pipeline.h"
#include "libop/base/text.h"
#include "libop/cli/cli.h"

/* The others are known by their letters. */
enum { OPTION_DEPTH = 256, OPTION_SETTING };

#define SETTING(index, name, kind, help, value)                            \
	{                                                                  \
		name, 0, kind, NULL, OPTION_SETTING + (index), help, value \
	}

/* Each has the name of a setting of the daemon. */
static const struct poptOption shared_table[] = {
	SETTING(0, "cgroup", POPT_ARG_STRING, "sample a cgroup and those below it", "PATH"),
	SETTING(1, "unwind", POPT_ARG_STRING, "find callers by unwind rules or frame pointers",
		"dwarf|fp"),
	SETTING(2, "stack-size", POPT_ARG_STRING, "how much of the stack --unwind=dwarf looks at",
		"SIZE"),
	SETTING(3, "keep", POPT_ARG_STRING, "what the session keeps of each sampled image",
		"symbols|binaries|none"),
	SETTING(4, "keep-quota", POPT_ARG_STRING, "the most that --keep may store", "SIZE"),
	SETTING(5, "keep-code", POPT_ARG_NONE, "save the hot pages of anonymous code", NULL),
	SETTING(6, "attach-jvm", POPT_ARG_NONE, "load the agent into running JVMs", NULL),
	SETTING(7, "ring-size", POPT_ARG_STRING, "the kernel's buffer on each CPU", "SIZE"),
	SETTING(8, "flush-interval", POPT_ARG_STRING, "how often samples are written to disk",
		"SECONDS"),
	POPT_TABLEEND
};

static const struct poptOption table[] = {
	{ "pid", 'p', POPT_ARG_STRING, NULL, 'p', "sample a running process", "PID" },
	{ "system-wide", 's', POPT_ARG_NONE, NULL, 's', "sample the whole machine", NULL },
	{ "events", 'e', POPT_ARG_STRING, NULL, 'e',
	  "NAME[:COUNT[:UNITMASK[:KERNEL[:USER]]]]; ophelp lists the names", "SPEC,..." },
	{ "frequency", 'F', POPT_ARG_STRING, NULL, 'F',
	  "samples a second, for events without a COUNT (999)", "HZ" },
	{ NULL, 'g', POPT_ARG_NONE, NULL, 'g', "record call stacks", NULL },
	{ "callgraph", 0, POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, OPTION_DEPTH,
	  "the same, of up to DEPTH frames (512)", "DEPTH" },
	{ "separate-thread", 't', POPT_ARG_NONE, NULL, 't', "keep threads apart", NULL },
	{ "separate-cpu", 'c', POPT_ARG_NONE, NULL, 'c', "keep CPUs apart", NULL },
	{ "session-dir", 'd', POPT_ARG_STRING, NULL, 'd', "where the samples go (./oprofile_data)",
	  "DIR" },
	{ "append", 'a', POPT_ARG_NONE, NULL, 'a',
	  "add to the current session, which otherwise becomes \"previous\"", NULL },
	{ "vmlinux", 'k', POPT_ARG_STRING, NULL, 'k', "the kernel's image, for its lines and code",
	  "FILE" },
	{ "lazy-conversion", 'l', POPT_ARG_NONE, NULL, 'l', "write samples only at the end", NULL },
	{ "verbose", 'V', POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, 'V', "say more", "LIST" },
	{ "version", 'v', POPT_ARG_NONE, NULL, 'v', "print the version", NULL },
	{ "help", 'h', POPT_ARG_NONE, NULL, 'h', "print this help", NULL },
	{ NULL, '?', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, 'h', NULL, NULL },
	{ "usage", 'u', POPT_ARG_NONE, NULL, 'u', "list the options briefly", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)shared_table, 0, "As for opcontrol:", NULL },
	POPT_TABLEEND
};

static bool is_topic_list(const char *text)
{
	static const char *const topics[] = { "debug", "record", "convert", "misc",
					      "sfile", "arcs",	 "all" };
	OP_AUTO_STRINGS words = { 0 };
	size_t known = 0;

	op_split(text, ',', &words);
	op_for_each (word, &words)
		for (size_t i = 0; i < OP_ARRAY_SIZE(topics); i++)
			known += !strcasecmp(*word, topics[i]);
	return known && known == words.count;
}

/* popt would take the command for the value of an option that need not have one. */
static void settle_optional_values(const char **words)
{
	for (; *words; words++) {
		if (!strcmp(*words, "--callgraph"))
			*words = "-g";
		else if ((!strcmp(*words, "-V") || !strcmp(*words, "--verbose")) &&
			 !(words[1] && is_topic_list(words[1])))
			*words = "--verbose=all";
	}
}

static struct op_error *set(struct operf_options *options, const char *setting, const char *value)
{
	OP_AUTO_FREE char *name = op_asprintf("--%s", setting);

	return op_setting_parse(op_setting_find(setting), name, value ? value : "yes",
				&options->settings);
}

static struct op_error *set_target(struct operf_options *options, enum opd_target_kind kind)
{
	if (options->target.kind != OPD_TARGET_COMMAND &&
	    (options->target.kind != kind || kind != OPD_TARGET_SYSTEM))
		return op_error_new(EINVAL, "give only one of --pid, --system-wide and --cgroup");
	options->target.kind = kind;
	return NULL;
}

static struct op_error *set_text(char **field, const char *option, const char *value)
{
	if (!*value)
		return op_error_new(EINVAL, "%s needs a path", option);
	free(*field);
	*field = op_strdup(value);
	return NULL;
}

static struct op_error *apply_value(struct operf_options *options, int option, const char *value)
{
	struct op_settings *settings = &options->settings;
	uint64_t pid;

	switch (option) {
	case 'p':
		OP_TRY(op_cli_parse_number("--pid", value, 1, INT_MAX, &pid));
		options->target.pid = (pid_t)pid;
		return set_target(options, OPD_TARGET_PROCESS);
	case 'e':
		op_vec_push(&settings->events, op_strdup(value));
		return NULL;
	case 'F':
		return set(options, "frequency", value);
	case 'd':
		return set_text(&settings->session_dir, "--session-dir", value);
	case 'k':
		return set_text(&settings->vmlinux, "--vmlinux", value);
	case 'V':
		options->verbose = true;
		if (value && !is_topic_list(value))
			return op_error_new(EINVAL,
					    "--verbose takes debug, record, convert, misc, sfile, "
					    "arcs or all, not \"%s\"",
					    value);
		return NULL;
	case OPTION_DEPTH:
		return set(options, "callgraph", value ? value : "");
	case OPTION_SETTING:
		OP_TRY(set_text(&settings->cgroup, "--cgroup", value));
		options->target.cgroup = settings->cgroup;
		return set_target(options, OPD_TARGET_CGROUP);
	default:
		return set(options, shared_table[option - OPTION_SETTING].longName, value);
	}
}

static struct op_error *apply(poptContext context, struct operf_options *options, int option)
{
	OP_AUTO_FREE char *value = poptGetOptArg(context);

	options->answered = option == 'h' || option == 'u' || option == 'v';
	if (option == 's')
		return set_target(options, OPD_TARGET_SYSTEM);
	if (option == 'g')
		options->settings.callgraph =
			options->settings.callgraph ?: OPD_DEFAULT_STACK_DEPTH;
	else if (option == 't')
		options->settings.separate |= OP_SEPARATE_THREAD;
	else if (option == 'c')
		options->settings.separate |= OP_SEPARATE_CPU;
	else if (option == 'a')
		options->append = true;
	else if (option == 'l')
		options->lazy = true;
	else if (option == 'h')
		poptPrintHelp(context, stdout, 0);
	else if (option == 'u')
		poptPrintUsage(context, stdout, 0);
	else if (option == 'v')
		op_cli_print_version();
	else
		return apply_value(options, option, value);
	return NULL;
}

struct op_error *operf_options_parse(int argc, char **argv, struct operf_options *options)
{
	OP_AUTO_FREE const char **words = op_cli_expand_prefixes(argc, argv, table, true);
	int option, command_length = 0;

	settle_optional_values(words);

	OP_AUTO_POPT context =
		poptGetContext("operf", argc, words, table, POPT_CONTEXT_POSIXMEHARDER);

	poptSetOtherOptionHelp(context,
			       "[OPTION...] (COMMAND [ARG...] | --pid PID | --system-wide | "
			       "--cgroup PATH)");
	options->target.kind = OPD_TARGET_COMMAND;
	while (!options->answered && (option = poptGetNextOpt(context)) != -1) {
		if (option < 0)
			return op_cli_option_error(context, table, option);
		OP_TRY(apply(context, options, option));
	}
	while (poptGetArg(context))
		command_length++;
	if (command_length)
		options->command = (const char *const *)argv + argc - command_length;
	else if (options->target.kind == OPD_TARGET_COMMAND && !options->answered)
		return op_error_new(EINVAL, "nothing to profile; give a command, --pid, "
					    "--system-wide or --cgroup (see operf --help)");
	return NULL;
}
