#include "opcontrol/operf/options.h"

#include <errno.h>
#include <strings.h>

#include "libop/base/text.h"

static const struct poptOption table[] = {
	{ "separate-thread", 't', POPT_ARG_NONE, NULL, 't', "keep threads apart", NULL },
	{ "separate-cpu", 'c', POPT_ARG_NONE, NULL, 'c', "keep CPUs apart", NULL },
	{ "session-dir", 'd', POPT_ARG_STRING, NULL, 'd', "where the samples go (./oprofile_data)",
	  "DIR" },
	{ "append", 'a', POPT_ARG_NONE, NULL, 'a',
	  "add to the current session, which otherwise becomes \"previous\"", NULL },
	{ "user", 0, POPT_ARG_STRING, NULL, 'u',
	  "as root: run the command as this user, and leave them the session", "NAME" },
	{ "keep", 0, POPT_ARG_STRING, NULL, OP_REQUEST_SETTING(0),
	  "what the session keeps of each sampled image", "symbols|binaries|none" },
	{ "keep-quota", 0, POPT_ARG_STRING, NULL, OP_REQUEST_SETTING(1),
	  "the most that --keep may store", "SIZE" },
	{ "keep-runs", 0, POPT_ARG_STRING, NULL, 'r',
	  "the most that the runs before \"previous\" may take (256M)", "SIZE|all" },
	{ "flush-interval", 0, POPT_ARG_STRING, NULL, OP_REQUEST_SETTING(2),
	  "how often samples are written to disk", "SECONDS" },
	{ "with-arguments", 0, POPT_ARG_NONE, NULL, 'w',
	  "store the command's arguments, and not only its name", NULL },
	{ "lazy-conversion", 'l', POPT_ARG_NONE, NULL, 'l', "write samples only at the end", NULL },
	{ "verbose", 'V', POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, 'V', "say more", "LIST" },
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
static void settle_verbose(const char **words)
{
	for (; *words; words++)
		if ((!strcmp(*words, "-V") || !strcmp(*words, "--verbose")) &&
		    !(words[1] && is_topic_list(words[1])))
			*words = "--verbose=all";
}

static struct op_error *take_keep_runs(const char *value, uint64_t *ret_size)
{
	*ret_size = UINT64_MAX;
	if (strcmp(value, "all") != 0 && !op_parse_size(value, ret_size))
		return op_error_new(
			EINVAL, "--keep-runs takes a size such as 1G, or all, not \"%s\"", value);
	return NULL;
}

static struct op_error *take_user(const char *name, struct op_user **ret)
{
	if (*ret)
		return op_error_new(EINVAL, "give --user once");
	OP_TRY(op_user_create(name, ret));
	if ((*ret)->uid != geteuid() && geteuid() != 0)
		return op_error_new(EPERM, "--user needs root, as in: sudo operf --user=%s COMMAND",
				    (*ret)->name);
	if ((*ret)->uid == geteuid())
		op_user_destroy(op_steal(*ret));
	return NULL;
}

static struct op_error *take(void *context, int option, const char *value)
{
	struct operf_options *options = context;
	struct op_settings *settings = &options->request.settings;

	if (option == 'd')
		return op_request_set_path(&settings->session_dir, "--session-dir", value);
	if (option == 'u')
		return take_user(value, &options->user);
	if (option == 'r')
		return take_keep_runs(value, &options->storing.max_earlier_size);
	if (option == 'V' && value && !is_topic_list(value))
		return op_error_new(EINVAL,
				    "--verbose takes debug, record, convert, misc, sfile, "
				    "arcs or all, not \"%s\"",
				    value);
	if (option == 't')
		settings->separate |= OP_SEPARATE_THREAD;
	if (option == 'c')
		settings->separate |= OP_SEPARATE_CPU;
	options->storing.append |= option == 'a';
	options->request.with_arguments |= option == 'w';
	options->lazy |= option == 'l';
	options->verbose |= option == 'V';
	return NULL;
}

void operf_options_deinit(struct operf_options *options)
{
	op_settings_deinit(&options->request.settings);
	op_user_destroy(options->user);
}

struct op_error *operf_options_parse(int argc, char **argv, struct operf_options *options)
{
	struct op_request *request = &options->request;
	struct op_request_command command = {
		table, take, settle_verbose, options,
		"[OPTION...] (COMMAND [ARG...] | --pid PID | --system-wide | --cgroup PATH)"
	};

	options->storing = (struct op_run_options){ .recorder = "operf",
						    .max_earlier_size = OP_DEFAULT_EARLIER_SIZE };
	OP_TRY(op_request_parse(argc, argv, &command, request));
	if (request->target.kind == OPD_TARGET_COMMAND && !request->command && !request->answered)
		return op_error_new(EINVAL, "nothing to profile; give a command, --pid, "
					    "--system-wide or --cgroup (see operf --help)");
	return NULL;
}
