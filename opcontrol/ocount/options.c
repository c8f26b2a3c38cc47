#include "opcontrol/ocount/options.h"

#include <errno.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libop/cli/cli.h"
#include "libop/event/cpu.h"
#include "opcontrol/ocount/tasks.h"

#define INTERVAL_STEP_MS 100
#define TARGETS "a command, --process-list, --thread-list, --system-wide or --cpu-list"

static const struct poptOption table[] = {
	{ "events", 'e', POPT_ARG_STRING, NULL, 'e', "what to count (cycles); ophelp lists them",
	  "EVENT,..." },
	{ "process-list", 'p', POPT_ARG_STRING, NULL, 'p', "count these processes", "PID,..." },
	{ "thread-list", 'r', POPT_ARG_STRING, NULL, 'r', "count these threads", "TID,..." },
	{ "system-wide", 's', POPT_ARG_NONE, NULL, 's', "count the whole machine", NULL },
	{ "cpu-list", 'C', POPT_ARG_STRING, NULL, 'C', "count these CPUs", "0,2-5" },
	{ "separate-thread", 't', POPT_ARG_NONE, NULL, 't', "a row for each thread of -p or -r",
	  NULL },
	{ "separate-cpu", 'c', POPT_ARG_NONE, NULL, 'c', "a row for each CPU", NULL },
	{ "time-interval", 'i', POPT_ARG_STRING, NULL, 'i',
	  "print every MS milliseconds, and stop after N", "MS[:N]" },
	{ "brief-format", 'b', POPT_ARG_NONE, NULL, 'b', "print CSV", NULL },
	{ "output-file", 'f', POPT_ARG_STRING, NULL, 'f', "print to this file", "FILE" },
	{ "verbose", 'V', POPT_ARG_NONE, NULL, 'V', "say how each event is opened", NULL },
	{ "version", 'v', POPT_ARG_NONE, NULL, 'v', "print the version", NULL },
	{ "help", 'h', POPT_ARG_NONE, NULL, 'h', "print this help", NULL },
	{ "usage", 'u', POPT_ARG_NONE, NULL, 'u', "print a brief usage message", NULL },
	POPT_TABLEEND
};

static struct op_error *set_target(struct ocount_plan *plan, enum ocount_target target)
{
	if (plan->target && plan->target != target)
		return op_error_new(EINVAL, "give only one of " TARGETS);
	plan->target = target;
	return NULL;
}

static struct op_error *add_ids(struct ocount_plan *plan, enum ocount_target target,
				const char *option, const char *text)
{
	OP_AUTO_STRINGS words = { 0 };
	OP_AUTO_FREE struct op_u32_vec cpus = { 0 };

	OP_TRY(set_target(plan, target));
	if (target == OCOUNT_CPUS)
		OP_TRY(op_cpu_list_parse(text, &cpus));
	else
		op_split(text, ',', &words);
	if (!cpus.count && !words.count)
		return op_error_new(EINVAL, "the list after %s is empty", option);
	op_for_each (cpu, &cpus)
		op_vec_push(&plan->ids, *cpu);
	op_for_each (word, &words) {
		uint64_t id;

		OP_TRY(op_cli_parse_number(option, *word, 1, INT32_MAX, &id));
		op_vec_push(&plan->ids, (uint32_t)id);
	}
	ocount_sort_ids(&plan->ids);
	return NULL;
}

static struct op_error *set_rows(struct ocount_plan *plan, enum ocount_rows rows)
{
	if (plan->rows && plan->rows != rows)
		return op_error_new(EINVAL, "give --separate-thread or --separate-cpu, not both");
	plan->rows = rows;
	return NULL;
}

static struct op_error *set_interval(struct ocount_options *options, char *text)
{
	uint64_t ms;

	OP_TRY(op_cli_parse_number("MS of --time-interval", strsep(&text, ":"), 1,
				   OP_DAY / OP_MILLISECOND, &ms));
	ms = OP_MAX((ms + INTERVAL_STEP_MS / 2) / INTERVAL_STEP_MS, 1) * INTERVAL_STEP_MS;
	options->interval_ns = ms * OP_MILLISECOND;
	return text ? op_cli_parse_number("N of --time-interval", text, 1, UINT32_MAX,
					  &options->interval_limit) :
		      NULL;
}

static struct op_error *apply(poptContext context, int option, struct ocount_options *options)
{
	OP_AUTO_FREE char *value = poptGetOptArg(context);

	switch (option) {
	case 'e':
		op_vec_push(&options->events, op_steal(value));
		return NULL;
	case 'p':
		return add_ids(&options->plan, OCOUNT_PROCESSES, "--process-list", value);
	case 'r':
		return add_ids(&options->plan, OCOUNT_THREADS, "--thread-list", value);
	case 'C':
		return add_ids(&options->plan, OCOUNT_CPUS, "--cpu-list", value);
	case 's':
		return set_target(&options->plan, OCOUNT_SYSTEM);
	case 't':
		return set_rows(&options->plan, OCOUNT_BY_THREAD);
	case 'c':
		return set_rows(&options->plan, OCOUNT_BY_CPU);
	case 'i':
		return set_interval(options, value);
	case 'f':
		free(options->output_path);
		options->output_path = op_steal(value);
		return NULL;
	case 'b':
		options->brief = true;
		return NULL;
	case 'V':
		options->verbose = true;
		return NULL;
	case 'v':
		op_cli_print_version();
		break;
	case 'u':
		poptPrintUsage(context, stdout, 0);
		break;
	default:
		poptPrintHelp(context, stdout, 0);
	}
	options->answered = true;
	return NULL;
}

struct op_error *ocount_options_init(int argc, char **argv, struct ocount_options *options)
{
	OP_AUTO_FREE const char **words = op_cli_expand_prefixes(argc, argv, table, true);
	OP_AUTO_POPT context = poptGetContext(NULL, argc, words, table, POPT_CONTEXT_POSIXMEHARDER);
	struct ocount_plan *plan = &options->plan;
	int option;

	poptSetOtherOptionHelp(context, "[OPTION...] [COMMAND [ARGUMENT...]]");
	while ((option = poptGetNextOpt(context)) > 0) {
		OP_TRY(apply(context, option, options));
		if (options->answered)
			return NULL;
	}
	if (option < -1)
		return op_cli_option_error(context, table, option);
	for (const char *word; (word = poptGetArg(context));)
		op_vec_push(&options->command, op_strdup(word));
	if (options->command.count) {
		op_vec_push(&options->command, NULL);
		OP_TRY(set_target(plan, OCOUNT_COMMAND));
	}
	if (!plan->target)
		return op_error_new(EINVAL, "nothing to count; give " TARGETS);
	if (plan->rows == OCOUNT_BY_THREAD && plan->target != OCOUNT_PROCESSES &&
	    plan->target != OCOUNT_THREADS)
		return op_error_new(EINVAL, "--separate-thread needs threads that run already; "
					    "give --process-list or --thread-list");
	return NULL;
}

void ocount_options_deinit(struct ocount_options *options)
{
	op_vec_deinit(&options->plan.ids);
	op_string_vec_deinit(&options->events);
	op_string_vec_deinit(&options->command);
	free(options->output_path);
}
