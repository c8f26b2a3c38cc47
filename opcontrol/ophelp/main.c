/* ophelp: lists events, and checks them. */
#include <errno.h>
#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/cli/cli.h"
#include "libop/cli/output.h"
#include "libop/event/cpu.h"
#include "libop/event/names.h"
#include "opcontrol/ophelp/listing.h"

/* Edge, any-thread, invert and counter mask, in x86's event select register. */
#define X86_EXTRA_BITS UINT64_C(0xffa40000)

enum option { LIST_CPU_TYPES = 256, CALLGRAPH, USAGE };

static const struct poptOption options[] = {
	{ "cpu-type", 'c', POPT_ARG_STRING, NULL, 'c', "use another CPU model's events", "TYPE" },
	{ "list-cpu-types", 0, POPT_ARG_NONE, NULL, LIST_CPU_TYPES, "list those types", NULL },
	{ "get-cpu-type", 'r', POPT_ARG_NONE, NULL, 'r', "print the CPU's name", NULL },
	{ "get-default-event", 'd', POPT_ARG_NONE, NULL, 'd', "print the default event", NULL },
	{ "check-events", 'e', POPT_ARG_NONE, NULL, 'e', "check the events that follow", NULL },
	{ "ignore-count", 'i', POPT_ARG_NONE, NULL, 'i', "events have no COUNT, as in ocount",
	  NULL },
	{ "callgraph", 0, POPT_ARG_STRING, NULL, CALLGRAPH, "obsolete", "DEPTH" },
	{ "unit-mask", 'u', POPT_ARG_NONE, NULL, 'u', "print the event's unit mask", NULL },
	{ "extra-mask", 'E', POPT_ARG_NONE, NULL, 'E', "print the event's extra bits", NULL },
	{ "xml", 'X', POPT_ARG_NONE, NULL, 'X', "list the events as XML", NULL },
	{ "version", 'v', POPT_ARG_NONE, NULL, 'v', "print the version", NULL },
	{ "help", '?', POPT_ARG_NONE, NULL, '?', "print this help", NULL },
	{ "usage", 0, POPT_ARG_NONE, NULL, USAGE, "print a brief usage message", NULL },
	POPT_TABLEEND
};

static struct op_error *list_events(const struct op_event_options *events, bool as_xml)
{
	OP_AUTO(op_catalog) *catalog = NULL;

	OP_TRY(op_catalog_create(events, &catalog));
	if (!catalog->entries.count && catalog->obstacle)
		return op_error_new(EACCES, "%s", catalog->obstacle);
	if (as_xml)
		ophelp_print_xml(catalog, stdout);
	else
		ophelp_print_text(catalog, stdout);
	return NULL;
}

static struct op_error *list_cpu_types(void)
{
	OP_AUTO_INTERNER strings = { 0 };
	OP_AUTO(op_model) *model = NULL;
	OP_AUTO_FREE struct op_cpu_type_vec types = { 0 };

	OP_TRY(op_model_create(NULL, &strings, &model));
	op_model_list_types(model, &types);
	op_for_each (type, &types) {
		printf("%-24s %s\n", type->name, type->description);
		for (const struct op_cpu_type_alias *alias = op_cpu_type_aliases; alias->name;
		     alias++)
			if (strcmp(alias->model, type->name) == 0)
				printf("%-24s %s\n", alias->name, type->description);
	}
	return NULL;
}

static struct op_error *print_cpu_name(const char *cpu_type)
{
	OP_AUTO_INTERNER strings = { 0 };
	OP_AUTO(op_model) *model = NULL;
	OP_AUTO_FREE char *name = op_cpu_name();

	if (cpu_type)
		OP_TRY(op_model_create(cpu_type, &strings, &model));
	puts(model ? op_model_description(model) : name);
	return NULL;
}

/* Scripts take the five fields apart, so the default rate is given as the count that is like it. */
static struct op_error *print_default_event(struct op_event_options events)
{
	OP_AUTO(op_event_list) *list = NULL;

	events.counting = false;
	OP_TRY(op_event_list_create(&events, &list));
	const struct op_event_info *info = &list->events.items[0].info;
	uint64_t per_second =
		info->flags & OP_EVENT_CLOCK ? OP_SECOND : op_event_cycles_per_second(&events);

	printf("%s:%" PRIu64 ":0:%d:1\n", info->name, per_second / info->frequency_hz,
	       !!(info->flags & OP_EVENT_KERNEL));
	return NULL;
}

/* An event has a code even if it needs a unit mask that was not given. */
static bool print_listed_number(const struct op_event_options *events)
{
	OP_AUTO(op_catalog) *catalog = NULL;
	OP_AUTO(op_error) *error = op_catalog_create(events, &catalog);
	const struct op_catalog_entry *entry =
		error ? NULL : op_catalog_find(catalog, events->specs[0]);

	if (entry)
		printf("%" PRIu64 "\n", entry->number);
	return entry;
}

static struct op_error *print_value(const struct op_event_options *events, int action)
{
	OP_AUTO(op_event_list) *list = NULL;
	OP_AUTO(op_error) *error = op_event_list_create(events, &list);

	if (error && !action && error->code == EINVAL && print_listed_number(events))
		return NULL;
	OP_TRY(op_steal(error));
	if (list->events.count > 1)
		return op_error_new(EINVAL, "give one event, or check several with --check-events");
	const struct op_event *event = list->events.items;
	const struct perf_event_attr *attr =
		event->targets.count ? &event->targets.items[0].attr :
				       &(struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE };
	uint64_t extra = attr->type == PERF_TYPE_RAW ? attr->config & X86_EXTRA_BITS : 0;

	if (!action && events->cpu_type &&
	    (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE))
		op_notify(
			events->notifier, OP_INFO,
			"%s is not in that model's table; this is the number of the kernel's generic event",
			events->specs[0]);
	printf("%" PRIu64 "\n", action == 'u' ? event->info.unit_mask :
				action == 'E' ? extra :
						event->number);
	return NULL;
}

/* OProfile printed the counter that it gave each event. The kernel chooses now. */
static struct op_error *check_events(const struct op_event_options *events)
{
	OP_AUTO(op_event_list) *list = NULL;

	OP_TRY(op_event_list_create(events, &list));
	for (size_t i = 0; i < list->events.count; i++)
		printf("%zu ", i);
	putchar('\n');
	return NULL;
}

static struct op_error *act(int action, const struct op_event_options *events)
{
	bool takes_events = action == 'e' || action == 'u' || action == 'E';

	if (takes_events && !events->spec_count)
		return op_error_new(EINVAL, "-%c needs an event after it; `ophelp` lists them",
				    action);
	if (action && !takes_events && events->spec_count)
		return op_error_new(EINVAL,
				    "\"%s\" does not go with that option; see ophelp --help",
				    events->specs[0]);
	switch (action) {
	case LIST_CPU_TYPES:
		return list_cpu_types();
	case 'r':
		return print_cpu_name(events->cpu_type);
	case 'd':
		return print_default_event(*events);
	case 'e':
		return check_events(events);
	default:
		return events->spec_count ? print_value(events, action) :
					    list_events(events, action == 'X');
	}
}

static bool print_about(poptContext context, int option)
{
	if (option == 'v')
		op_cli_print_version();
	else if (option == '?')
		poptPrintHelp(context, stdout, 0);
	else if (option == USAGE)
		poptPrintUsage(context, stdout, 0);
	else
		return false;
	return true;
}

static struct op_error *run(poptContext context)
{
	struct op_event_options events = { .notifier = op_cli_notifier(OP_INFO) };
	OP_AUTO_FREE char *cpu_type = NULL;
	int action = 0, option;

	while ((option = poptGetNextOpt(context)) > 0) {
		OP_AUTO_FREE char *value = poptGetOptArg(context);
		uint64_t depth;

		if (print_about(context, option))
			return NULL;
		if (option == 'c') {
			free(cpu_type);
			cpu_type = op_steal(value);
		} else if (option == 'i') {
			events.counting = true;
		} else if (option == CALLGRAPH) {
			OP_TRY(op_cli_parse_number("--callgraph", value, 0, UINT32_MAX, &depth));
		} else if (action && action != option) {
			return op_error_new(EINVAL,
					    "ask for one thing at a time; see ophelp --help");
		} else {
			action = option;
		}
	}
	if (option < -1)
		return op_cli_option_error(context, options, option);
	events.cpu_type = cpu_type;
	events.specs = poptGetArgs(context);
	while (events.specs && events.specs[events.spec_count])
		events.spec_count++;
	return act(action, &events);
}

int main(int argc, char **argv)
{
	OP_AUTO_FREE const char **words = op_cli_expand_prefixes(argc, argv, options, false);
	OP_AUTO_POPT context = poptGetContext(NULL, argc, words, options, 0);
	OP_AUTO(op_output) *output = NULL;

	poptSetOtherOptionHelp(context, "[OPTION...] [EVENT...]");
	return op_cli_finish(op_output_create(NULL, &output) ?:
				     run(context)	     ?:
							       op_output_commit(output));
}
