#include "opcontrol/optrace/options.h"

#include <errno.h>

#include "daemon/source/perf/sampler.h"
#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libop/cli/cli.h"

enum { MAX_CHANNELS = 64, MAX_PID = 1 << 22, LEAST_STACK_SIZE = 256 };

enum key {
	WORD,
	PID,
	CGROUP,
	SYSTEM,
	IF,
	STACK,
	STACK_SIZE,
	COUNT,
	LATENCY,
	SLOWER_THAN,
	DURATION,
	SESSION,
	WEIGHT,
	FORMAT,
	OUTPUT,
	CHANNEL,
	EXCLUDE,
	REST,
	BUFFER_SIZE,
	OVERWRITE,
	LIST,
	LINES,
	VARS,
	MAX_PLACES,
	VMLINUX,
	SOURCE_DIR,
	NO_HOLD,
	URETPROBE,
	HELP,
	VERSION,
};

#define FLAG(name, letter, key, help)                              \
	{                                                          \
		name, letter, POPT_ARG_NONE, NULL, key, help, NULL \
	}
#define VALUE(name, letter, key, help, what)                         \
	{                                                            \
		name, letter, POPT_ARG_STRING, NULL, key, help, what \
	}

static const struct poptOption table[] = {
	VALUE("pid", 'p', PID, "trace a running process", "PID"),
	VALUE("cgroup", 0, CGROUP, "trace a cgroup", "PATH"),
	FLAG("system-wide", 's', SYSTEM, "trace the whole machine"),
	VALUE("duration", 0, DURATION, "stop after this long, and end a command", "TIME"),
	VALUE("if", 0, IF, "take only the hits for which this holds", "CONDITION"),
	{ "stack", 0, POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, STACK,
	  "add the call stack, of N frames at most", "N" },
	VALUE("stack-size", 0, STACK_SIZE, "the bytes of stack to unwind from", "SIZE"),
	FLAG("count", 'c', COUNT, "print a table of calls instead of each hit"),
	FLAG("latency", 0, LATENCY, "time the calls of functions, and print their statistics"),
	VALUE("slower-than", 0, SLOWER_THAN,
	      "print each call that takes longer, with its values and stack", "TIME"),
	VALUE("session-dir", 0, SESSION, "store the hits as samples, for opreport", "DIR"),
	VALUE("weight", 0, WEIGHT, "count each stored hit as this value, such as a size", "VALUE"),
	VALUE("format", 0, FORMAT, "json is a line for each hit", "text|json"),
	VALUE("output", 'o', OUTPUT, "write to a file", "FILE"),
	VALUE("channel", 0, CHANNEL, "start a group of the probes that follow", "NAME"),
	VALUE("exclude", 0, EXCLUDE, "leave these places out of the channel", "PATTERN"),
	FLAG("rest", 0, REST, "take only what no earlier channel took"),
	VALUE("buffer-size", 0, BUFFER_SIZE, "the size of the channel's buffer", "SIZE"),
	FLAG("overwrite", 0, OVERWRITE, "keep only the newest hits, and print them at the end"),
	VALUE("list", 'l', LIST, "list the places that match", "PATTERN"),
	VALUE("lines", 'L', LINES, "list a function's lines", "FUNCTION"),
	VALUE("vars", 0, VARS, "list the values at a place", "PLACE"),
	VALUE("max-places", 0, MAX_PLACES, "the most places for one probe (1000)", "N"),
	VALUE("vmlinux", 0, VMLINUX, "the running kernel's file, with debug data", "FILE"),
	VALUE("source-dir", 0, SOURCE_DIR, "where to look for source files", "DIR"),
	FLAG("no-hold", 0, NO_HOLD, "do not use ptrace on the command"),
	FLAG("uretprobe", 0, URETPROBE,
	     "replace return addresses where tail calls cannot be followed"),
	FLAG("help", '?', HELP, "show this help"),
	FLAG("usage", 'h', HELP, "the same"),
	FLAG("version", 'v', VERSION, "show the version"),
	POPT_TABLEEND,
};

static const char forms[] =
	"\nA PROBE is a place, and then the values to read there:\n"
	"  [IMAGE:]FUNCTION          its entry, and its inlined copies; a glob\n"
	"  FUNCTION%return           its return, with retval\n"
	"  FUNCTION:N  FILE:LINE  FUNCTION@/REGEX/        a line\n"
	"  usdt:PROVIDER:NAME  tracepoint:SYSTEM:NAME     an event, with its arguments\n"
	"For example:\n"
	"  optrace --stack 'libc:getenv name=arg1:string' -- ls\n"
	"  optrace --latency libc:fsync --duration=10s --pid 1234\n";

struct parser {
	struct optrace_options *options;
	struct op_string_vec conditions; /* by channel; NULL for none */
};

static struct pr_channel *last_channel(struct parser *parser)
{
	return &parser->options->channels.items[parser->options->channels.count - 1];
}

static struct op_error *add_channel(struct parser *parser, const char *name)
{
	struct pr_channel_vec *channels = &parser->options->channels;

	if (!*name)
		return op_error_new(EINVAL, "--channel needs a name");
	op_for_each (channel, channels)
		if (!strcmp(channel->name, name) &&
		    (channel > channels->items || channel->probes.count))
			return op_error_new(EINVAL, "there are two channels called %s", name);
	if (channels->count > MAX_CHANNELS)
		return op_error_new(E2BIG, "there may be %d channels at most", MAX_CHANNELS);
	op_vec_push(channels, { .name = op_strdup(name) });
	op_vec_push(&parser->conditions, NULL);
	return NULL;
}

static struct op_error *add_condition(char **conditions, const char *text)
{
	OP_AUTO_FREE char *earlier = op_steal(*conditions);
	OP_AUTO(pr_filter) *alone = NULL;

	*conditions = earlier ? op_asprintf("(%s) && (%s)", earlier, text) : op_strdup(text);
	return pr_filter_create(text, &alone);
}

static struct op_error *set_target(struct optrace_options *options, enum opd_target_kind kind)
{
	if (options->has_target)
		return op_error_new(EINVAL, "give one target: a command, --pid, --cgroup or "
					    "--system-wide");
	options->has_target = true;
	options->target.kind = kind;
	return NULL;
}

static struct op_error *set_action(struct optrace_options *options, enum optrace_action action,
				   const char *text)
{
	if (options->subject)
		return op_error_new(EINVAL, "give one of --list, --lines and --vars, once");
	options->action = action;
	return pr_spec_create(text, &options->subject);
}

static struct op_error *parse_size(const char *option, const char *text, uint64_t least,
				   uint64_t most, uint64_t *ret)
{
	if (op_parse_size(text, ret) && *ret >= least && *ret <= most)
		return NULL;
	return op_error_new(EINVAL,
			    "%s takes a size such as 16K, from %ju to %ju bytes, and not '%s'",
			    option, (uintmax_t)least, (uintmax_t)most, text);
}

static struct op_error *parse_time(const char *option, const char *text, uint64_t *ret_ns)
{
	if (op_parse_duration(text, ret_ns) && *ret_ns && *ret_ns <= 3650 * OP_DAY)
		return NULL;
	return op_error_new(EINVAL, "%s takes a time such as 200us, 5ms or 10s, and not '%s'",
			    option, text);
}

static struct op_error *set_weight(struct pr_channel *channel, const char *text)
{
	const char *rest = text;

	pr_value_specs_deinit(&channel->weight);
	op_vec_push(&channel->weight, { 0 });
	OP_TRY(op_error_prefix(pr_value_spec_parse(&rest, channel->weight.items), "in --weight"));
	return *rest ? op_error_new(EINVAL, "--weight takes one value, such as arg1, and not '%s'",
				    text) :
		       NULL;
}

static void replace(char **setting, const char *text)
{
	free(*setting);
	*setting = op_strdup(text);
}

static struct op_error *apply_to_channel(struct parser *parser, enum key key, const char *text)
{
	struct pr_channel *channel = last_channel(parser);
	struct pr_spec *spec;

	switch (key) {
	case WORD:
		OP_TRY(pr_spec_create(text, &spec));
		op_vec_push(&channel->probes, spec);
		return NULL;
	case CHANNEL:
		return add_channel(parser, text);
	case IF:
		return add_condition(&parser->conditions.items[parser->conditions.count - 1], text);
	case WEIGHT:
		return set_weight(channel, text);
	case EXCLUDE:
		op_vec_push(&channel->excluded, op_strdup(text));
		return NULL;
	case BUFFER_SIZE:
		return parse_size("--buffer-size", text, 1, 1 << 30, &channel->buffer_size);
	default:
		channel->takes_rest |= key == REST;
		channel->overwrites |= key == OVERWRITE;
		return NULL;
	}
}

static struct op_error *apply(struct parser *parser, enum key key, const char *text)
{
	struct optrace_options *options = parser->options;
	uint64_t number;

	switch (key) {
	case PID:
		OP_TRY(op_cli_parse_number("--pid", text, 1, MAX_PID, &number));
		options->target.pid = (pid_t)number;
		return set_target(options, OPD_TARGET_PROCESS);
	case CGROUP:
		replace(&options->cgroup, text);
		return set_target(options, OPD_TARGET_CGROUP);
	case SYSTEM:
		return set_target(options, OPD_TARGET_SYSTEM);
	case STACK:
		return op_cli_parse_number("--stack", text, 1, OPD_MAX_STACK_DEPTH,
					   &options->stack_depth);
	case STACK_SIZE:
		return parse_size("--stack-size", text, LEAST_STACK_SIZE, OPD_MAX_STACK_SIZE,
				  &options->stack_size);
	case MAX_PLACES:
		return op_cli_parse_number("--max-places", text, 1, PR_MAX_SITES,
					   &options->max_places);
	case DURATION:
		return parse_time("--duration", text, &options->duration_ns);
	case SLOWER_THAN:
		options->times_calls = true;
		return parse_time("--slower-than", text, &options->slower_than_ns);
	case FORMAT:
		options->json = !strcasecmp(text, "json");
		if (options->json || !strcasecmp(text, "text"))
			return NULL;
		return op_error_new(EINVAL, "there is no format '%s'; use text or json", text);
	case LIST:
	case LINES:
	case VARS:
		return set_action(options, (enum optrace_action)(OPTRACE_LIST + (key - LIST)),
				  text);
	case SESSION:
	case OUTPUT:
	case VMLINUX:
		replace(key == SESSION ? &options->session_dir :
			key == OUTPUT  ? &options->output_path :
					 &options->vmlinux,
			text);
		return NULL;
	case SOURCE_DIR:
		op_vec_push(&options->search.source_dirs, op_strdup(text));
		return NULL;
	default:
		options->counts |= key == COUNT;
		options->times_calls |= key == LATENCY;
		options->allows_uretprobes |= key == URETPROBE;
		options->holds_command &= key != NO_HOLD;
		return apply_to_channel(parser, key, text);
	}
}

/* What comes before the first --channel, with no probe of its own, is for every channel. */
static struct op_error *share_settings(struct parser *parser)
{
	struct pr_channel_vec *channels = &parser->options->channels;
	struct pr_channel *first = channels->items;

	if (channels->count == 1 || first->probes.count)
		return NULL;
	for (size_t i = 1; i < channels->count; i++) {
		struct pr_channel *channel = &channels->items[i];

		channel->buffer_size = channel->buffer_size ?: first->buffer_size;
		channel->takes_rest |= first->takes_rest;
		channel->overwrites |= first->overwrites;
		if (first->weight.count && !channel->weight.count)
			op_vec_push(&channel->weight, pr_value_spec_copy(first->weight.items));
		op_for_each (pattern, &first->excluded)
			op_vec_push(&channel->excluded, op_strdup(*pattern));
		if (parser->conditions.items[0])
			OP_TRY(add_condition(&parser->conditions.items[i],
					     parser->conditions.items[0]));
	}
	free(first->name);
	pr_value_specs_deinit(&first->weight);
	op_string_vec_deinit(&first->excluded);
	op_vec_splice(channels, 0, 1, 0);
	free(parser->conditions.items[0]);
	op_vec_splice(&parser->conditions, 0, 1, 0);
	return NULL;
}

enum optrace_output optrace_output_of(const struct optrace_options *options)
{
	if (options->times_calls && !options->slower_than_ns)
		return OPTRACE_LATENCIES;
	if (options->counts || (options->session_dir && !options->output_path && !options->json))
		return OPTRACE_COUNTS;
	return OPTRACE_HITS;
}

static struct op_error *set_up_timing(struct optrace_options *options)
{
	struct pr_channel *channel = options->channels.items;

	if (options->subject || options->channels.count > 1)
		return op_error_new(EINVAL, "--latency and --slower-than go with neither a listing "
					    "nor several channels");
	if (!options->slower_than_ns && (options->counts || channel->overwrites))
		return op_error_new(EINVAL, "--latency prints a table of its own; --count and "
					    "--overwrite go with --slower-than");
	op_for_each (probe, &channel->probes) {
		if ((*probe)->kind != PR_SPEC_ENTRY)
			return op_error_new(EINVAL,
					    "only a whole function can be timed, so write "
					    "[IMAGE:]FUNCTION and not %s",
					    (*probe)->place);
		(*probe)->kind = PR_SPEC_CALL;
	}
	channel->times_calls = true;
	channel->slower_than_ns = options->slower_than_ns;
	channel->shows_calls = optrace_output_of(options) == OPTRACE_HITS;
	if (options->slower_than_ns && !options->stack_depth)
		options->stack_depth = OPD_DEFAULT_STACK_DEPTH;
	return NULL;
}

static struct op_error *check(struct parser *parser)
{
	struct optrace_options *options = parser->options;

	OP_TRY(share_settings(parser));
	for (size_t i = 0; i < options->channels.count; i++) {
		struct pr_channel *channel = &options->channels.items[i];

		if (options->subject && channel->probes.count)
			return op_error_new(
				EINVAL, "a listing takes no probe; write IMAGE:PATTERN, or put the "
					"program after --");
		if (!options->subject && !channel->probes.count)
			return options->channels.count > 1 ?
				       op_error_new(EINVAL, "the channel %s has no probe",
						    channel->name) :
				       op_error_new(EINVAL,
						    "there is no probe; see optrace --help");
		if (channel->overwrites && (options->counts || options->session_dir))
			return op_error_new(EINVAL,
					    "--overwrite is for printed hits, and goes with "
					    "neither --count nor --session-dir");
		if (channel->weight.count && !options->session_dir)
			return op_error_new(EINVAL,
					    "--weight is for stored hits; add --session-dir");
		if (parser->conditions.items[i])
			OP_TRY(pr_filter_create(parser->conditions.items[i], &channel->filter));
	}
	if (options->times_calls)
		OP_TRY(set_up_timing(options));
	if (!options->subject && !options->has_target)
		return op_error_new(EINVAL, "there is nothing to trace; add -- COMMAND, --pid, "
					    "--cgroup or --system-wide");
	options->target.cgroup = options->cgroup;
	options->search.files.vmlinux = options->vmlinux;
	if (options->vmlinux && access(options->vmlinux, R_OK))
		return op_error_errno("cannot read %s", options->vmlinux);
	return NULL;
}

static struct op_error *read_options(struct parser *parser, poptContext context)
{
	for (int key; (key = poptGetNextOpt(context)) != -1;) {
		OP_AUTO_FREE char *text = poptGetOptArg(context);

		if (key < 0)
			return op_cli_option_error(context, table, key);
		if (key == HELP) {
			poptPrintHelp(context, stdout, 0);
			fputs(forms, stdout);
		} else if (key == VERSION) {
			op_cli_print_version();
		}
		parser->options->answered = key == HELP || key == VERSION;
		if (parser->options->answered)
			return NULL;
		OP_TRY(apply(parser, (enum key)key, text ?: ""));
	}
	return check(parser);
}

struct op_error *optrace_options_init(int argc, char **argv, struct optrace_options *options)
{
	OP_AUTO_FREE char *whole_stack = op_asprintf("--stack=%d", OPD_DEFAULT_STACK_DEPTH);
	OP_AUTO_FREE const char **words = op_cli_expand_prefixes(argc, argv, table, false);
	struct parser parser = { options, { 0 } };
	int count = 1;

	options->max_places = PR_DEFAULT_MAX_PLACES;
	options->stack_size = OPD_DEFAULT_STACK_SIZE;
	options->holds_command = true;
	/* popt would take the word after it, a probe, for its optional value. */
	for (; count < argc && strcmp(argv[count], "--") != 0; count++)
		if (!strcmp(argv[count], "--stack"))
			words[count] = whole_stack;
	words[count] = NULL;
	if (count + 1 < argc) {
		options->command = (const char *const *)argv + count + 1;
		OP_TRY(set_target(options, OPD_TARGET_COMMAND));
	}

	OP_AUTO_POPT context =
		poptGetContext("optrace", count, words, table, POPT_CONTEXT_ARG_OPTS);

	poptSetOtherOptionHelp(context, "[OPTION...] PROBE... "
					"[-- COMMAND | --pid PID | --cgroup PATH | --system-wide]");

	struct op_error *error = add_channel(&parser, "default") ?: read_options(&parser, context);

	op_string_vec_deinit(&parser.conditions);
	return error;
}

void optrace_options_deinit(struct optrace_options *options)
{
	pr_spec_destroy(options->subject);
	pr_channels_deinit(&options->channels);
	op_string_vec_deinit(&options->search.source_dirs);
	free(options->cgroup);
	free(options->vmlinux);
	free(options->output_path);
	free(options->session_dir);
}
