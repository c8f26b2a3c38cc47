#include "opreport/opreport/request.h"

#include <errno.h>
#include <math.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libop/cli/terminal.h"
#include "libpp/query/match.h"

/* A format NAME is a struct pp_format called pp_NAME_format. The first is the default. */
#define FORMATS(X) X(text) X(csv) X(json) X(xml) X(html) X(svg)

#define DECLARE_FORMAT(name) extern const struct pp_format pp_##name##_format;
#define POINT_TO_FORMAT(name) &pp_##name##_format,
#define NAME_FORMAT(name) " " #name

FORMATS(DECLARE_FORMAT)

static const struct pp_format *const formats[] = { FORMATS(POINT_TO_FORMAT) };

enum option {
	SYMBOLS = 1,
	DETAILS,
	CALL_GRAPH,
	TREE,
	STATS,
	TIMELINE,
	SESSIONS,
	INCLUSIVE,
	DEBUG_INFO,
	SHOW_ADDRESS,
	ACCUMULATED,
	REVERSE_SORT,
	LONG_FILENAMES,
	NO_HEADER,
	GLOBAL_PERCENT,
	THRESHOLD,
	TOP,
	FAIL_ABOVE,
	PER,
	SORT,
	INTERVAL,
	LAYOUT,
	FORMAT,
	XML,
	SEARCH_DIRS,
	BASE_DIRS,
	OUTPUT_FILE,
};

static const struct poptOption options[] = {
	{ "symbols", 'l', POPT_ARG_NONE, NULL, SYMBOLS, "a row for each symbol", NULL },
	{ "details", 'd', POPT_ARG_NONE, NULL, DETAILS, "a row for each address as well", NULL },
	{ "callgraph", 'c', POPT_ARG_NONE, NULL, CALL_GRAPH, "each symbol's callers and callees",
	  NULL },
	{ "tree", 0, POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, TREE,
	  "the call tree, from the roots or from the sampled functions", "callers" },
	{ "inclusive", 0, POPT_ARG_NONE, NULL, INCLUSIVE,
	  "add each symbol's total with what it calls", NULL },
	{ "stats", 0, POPT_ARG_NONE, NULL, STATS,
	  "what became of every sample, and what lacks symbols", NULL },
	{ "timeline", 0, POPT_ARG_NONE, NULL, TIMELINE, "the load over time", NULL },
	{ "sessions", 0, POPT_ARG_NONE, NULL, SESSIONS, "list the sessions, such as earlier runs",
	  NULL },
	{ "interval", 0, POPT_ARG_STRING, NULL, INTERVAL, "the length of a row of the timeline",
	  "DURATION" },
	{ "debug-info", 'g', POPT_ARG_NONE, NULL, DEBUG_INFO, "add source files and lines", NULL },
	{ "show-address", 'w', POPT_ARG_NONE, NULL, SHOW_ADDRESS, "add addresses", NULL },
	{ "accumulated", 'a', POPT_ARG_NONE, NULL, ACCUMULATED, "add running totals", NULL },
	{ "threshold", 't', POPT_ARG_STRING, NULL, THRESHOLD, "hide rows below this share",
	  "PERCENT" },
	{ "top", 0, POPT_ARG_STRING, NULL, TOP, "show only so many of the largest rows", "N|all" },
	{ "fail-above", 0, POPT_ARG_STRING, NULL, FAIL_ABOVE,
	  "exit with 3 if a difference shows more growth than this", "PERCENT" },
	{ "per", 0, POPT_ARG_STRING, NULL, PER, "compare amounts for each run, or for each second",
	  "run|second" },
	{ "sort", 's', POPT_ARG_STRING, NULL, SORT,
	  "sort by sample, image, app-name, symbol, debug or vma", "KEY,..." },
	{ "reverse-sort", 'r', POPT_ARG_NONE, NULL, REVERSE_SORT, "reverse the order", NULL },
	{ "long-filenames", 'f', POPT_ARG_NONE, NULL, LONG_FILENAMES, "show full paths", NULL },
	{ "no-header", 'n', POPT_ARG_NONE, NULL, NO_HEADER, "no preamble and no column titles",
	  NULL },
	{ "global-percent", '%', POPT_ARG_NONE, NULL, GLOBAL_PERCENT,
	  "nested rows as shares of everything", NULL },
	{ "layout", 0, POPT_ARG_STRING, NULL, LAYOUT,
	  "text for people, as on a terminal, or in OProfile's columns", "auto|classic|table" },
	{ "format", 0, POPT_ARG_STRING, NULL, FORMAT, "one of:" FORMATS(NAME_FORMAT), "FORMAT" },
	{ "xml", 'X', POPT_ARG_NONE, NULL, XML, "as --format=xml", NULL },
	{ "search-dirs", 0, POPT_ARG_STRING, NULL, SEARCH_DIRS,
	  "folders to search for the sources in a page", "DIR,..." },
	{ "base-dirs", 0, POPT_ARG_STRING, NULL, BASE_DIRS,
	  "prefixes to strip from their paths first", "DIR,..." },
	{ "output-file", 'o', POPT_ARG_STRING, NULL, OUTPUT_FILE,
	  "write to this file; .html, .svg, .csv and .json choose the format", "FILE" },
	POPT_TABLEEND
};

static struct op_error *set_report(struct opreport_request *request, const char *option,
				   enum pp_report_kind kind, enum pp_shape shape)
{
	if (request->report_option && strcmp(request->report_option, option) != 0)
		return op_error_new(EINVAL,
				    "%s and %s are different reports; ask for one at a time",
				    request->report_option, option);
	request->report_option = option;
	request->view.kind = kind;
	request->view.table.shape = shape;
	return NULL;
}

static struct op_error *take_report(struct opreport_request *request, int option, const char *value)
{
	static const char *const directions[] = { "callees", "callers", NULL };
	size_t direction;

	switch (option) {
	case DETAILS:
		request->view.show_address = true;
		return set_report(request, "--details", PP_REPORT_TABLE, PP_SHAPE_ADDRESSES);
	case CALL_GRAPH:
		return set_report(request, "--callgraph", PP_REPORT_TABLE, PP_SHAPE_CALL_GRAPH);
	case TREE:
		OP_TRY(op_reading_parse_choice("--tree", value && *value ? value : "callees",
					       directions, &direction));
		return set_report(request, "--tree", PP_REPORT_TABLE,
				  direction ? PP_SHAPE_CALLERS_TREE : PP_SHAPE_TREE);
	case SESSIONS:
		request->lists_sessions = true;
		return set_report(request, "--sessions", PP_REPORT_STATS, PP_SHAPE_GROUPS);
	case STATS:
		return set_report(request, "--stats", PP_REPORT_STATS, PP_SHAPE_GROUPS);
	default:
		return set_report(request, "--timeline", PP_REPORT_TIMELINE, PP_SHAPE_GROUPS);
	}
}

static struct op_error *take_sort(struct pp_table_options *table, const char *value)
{
	static const char *const keys[] = { "sample", "image", "app-name", "symbol",
					    "debug",  "vma",   NULL };
	OP_AUTO_STRINGS words = { 0 };
	size_t key;

	op_split(value, ',', &words);
	if (!words.count)
		return op_reading_parse_choice("--sort", value, keys, &key);
	op_for_each (word, &words) {
		size_t place = 0;

		OP_TRY(op_reading_parse_choice("--sort", *word, keys, &key));
		while (place < table->sort_count && table->sort[place] != key)
			place++;
		if (place == table->sort_count)
			table->sort[table->sort_count++] = (enum pp_sort_key)key;
	}
	return NULL;
}

static struct op_error *take_format(struct opreport_request *request, const char *value)
{
	const char *names[OP_ARRAY_SIZE(formats) + 1] = { NULL };
	size_t index;

	for (size_t i = 0; i < OP_ARRAY_SIZE(formats); i++)
		names[i] = formats[i]->name;
	OP_TRY(op_reading_parse_choice("--format", value, names, &index));
	request->format = formats[index];
	return NULL;
}

static struct op_error *take_top(struct pp_view *view, const char *value)
{
	uint64_t top = 0;

	view->top_is_default = false;
	if (strcmp(value, "all") != 0 && (!op_parse_u64(value, &top) || !top))
		return op_error_new(EINVAL, "--top takes a number of rows, or all, not \"%s\"",
				    value);
	view->table.top = (uint32_t)OP_MIN(top, UINT32_MAX);
	return NULL;
}

static struct op_error *take_gate(struct opreport_request *request, const char *value)
{
	char *end;

	request->has_gate = true;
	request->fail_above = strtod(value, &end);
	if (end == value || (*end && strcmp(end, "%") != 0) || !isfinite(request->fail_above) ||
	    request->fail_above < 0)
		return op_error_new(
			EINVAL, "--fail-above takes a percentage such as 10%%, not \"%s\"", value);
	return NULL;
}

static struct op_error *take_value(struct opreport_request *request, int option, const char *value)
{
	static const char *const bases[] = { "run", "second", NULL };
	static const char *const layouts[] = { "auto", "classic", "table", NULL };
	size_t index;

	switch (option) {
	case THRESHOLD:
		request->view.threshold_is_default = false;
		return op_reading_parse_threshold(value, &request->view.table.threshold);
	case TOP:
		return take_top(&request->view, value);
	case FAIL_ABOVE:
		return take_gate(request, value);
	case PER:
		OP_TRY(op_reading_parse_choice("--per", value, bases, &index));
		request->per = PP_PER_RUN + (enum pp_per)index;
		return NULL;
	case SORT:
		return take_sort(&request->view.table, value);
	case INTERVAL:
		if (!op_parse_duration(value, &request->interval_ns) ||
		    request->interval_ns < OP_SECOND || request->interval_ns > 366 * OP_DAY)
			return op_error_new(
				EINVAL, "--interval takes from 1s to 366d, as in 5m, not \"%s\"",
				value);
		return take_report(request, TIMELINE, NULL);
	case LAYOUT:
		OP_TRY(op_reading_parse_choice("--layout", value, layouts, &index));
		request->layout = (enum opreport_layout)index;
		return NULL;
	case FORMAT:
	case XML:
		return take_format(request, option == XML ? "xml" : value);
	case SEARCH_DIRS:
		request->view.search_dirs = value;
		return NULL;
	case BASE_DIRS:
		request->view.base_dirs = value;
		return NULL;
	default:
		request->output_path = value;
		return NULL;
	}
}

static struct op_error *take(void *context, int option, const char *value)
{
	struct opreport_request *request = context;
	struct pp_view *view = &request->view;
	bool *const flags[] = {
		[SYMBOLS] = &request->wants_symbols,
		[INCLUSIVE] = &view->table.inclusive,
		[DEBUG_INFO] = &view->debug_info,
		[SHOW_ADDRESS] = &view->show_address,
		[ACCUMULATED] = &view->accumulated,
		[REVERSE_SORT] = &view->table.reverse,
		[LONG_FILENAMES] = &view->long_filenames,
		[NO_HEADER] = &view->no_header,
		[GLOBAL_PERCENT] = &view->table.global_percent,
	};

	if (option >= THRESHOLD)
		return take_value(request, option, value);
	if (!flags[option])
		return take_report(request, option, value);
	*flags[option] = true;
	return NULL;
}

static struct op_error *refuse_conflicts(const struct opreport_request *request,
					 const struct pp_options *load)
{
	const struct pp_view *view = &request->view;
	enum pp_shape shape = view->table.shape;

	if (view->differential && (view->kind != PP_REPORT_TABLE || shape == PP_SHAPE_ADDRESSES ||
				   shape == PP_SHAPE_CALL_GRAPH))
		return op_error_new(
			EINVAL,
			"%s shows no differences; use -l, --inclusive or --tree, or leave out the braces",
			request->report_option);
	if (!view->differential && (request->has_gate || request->per))
		return op_error_new(EINVAL,
				    "%s needs a difference, such as { session:previous } { }",
				    request->has_gate ? "--fail-above" : "--per");
	if (view->table.top &&
	    (view->kind != PP_REPORT_TABLE || request->format == &pp_html_format ||
	     request->format == &pp_svg_format))
		return op_error_new(
			EINVAL, "--top chooses the rows of a table, and %s has none to choose",
			view->kind != PP_REPORT_TABLE ? request->report_option : "a flame graph");
	if (request->layout && request->format != &pp_text_format)
		return op_error_new(EINVAL,
				    "--layout is for text, and the format is %s; leave it out",
				    request->format->name);
	if (view->base_dirs && !view->search_dirs)
		return op_error_new(EINVAL, "--base-dirs needs --search-dirs");
	if (view->search_dirs && request->format != &pp_html_format)
		return op_error_new(EINVAL,
				    "--search-dirs finds sources for --format=html; leave it out");
	if (view->accumulated && shape >= PP_SHAPE_TREE)
		return op_error_new(EINVAL, "--accumulated means nothing in a tree; leave it out");
	/* -m all has long been typed beside -x, so only a "lib" of its own is refused. */
	if (load->exclude_dependent && (load->merge & PP_MERGE_LIB) &&
	    !(load->merge & PP_MERGE_UNIT_MASK))
		return op_error_new(
			EINVAL,
			"--exclude-dependent leaves no library for --merge=lib to merge; give one of them");
	return NULL;
}

static void choose_shape(struct opreport_request *request, const struct pp_spec *spec,
			 const struct pp_options *load)
{
	struct pp_view *view = &request->view;

	/* Which program waited is seldom the question. */
	bool asks_what_for = request->format == &pp_text_format && !load->grouping &&
			     (load->time == PP_TIME_WALL || pp_spec_names_waits(spec));

	if (!request->report_option &&
	    (request->wants_symbols || asks_what_for || view->debug_info || view->show_address ||
	     view->accumulated || view->table.inclusive || load->inlined ||
	     load->include_symbols.count || load->exclude_symbols.count))
		view->table.shape = PP_SHAPE_SYMBOLS;
}

static const struct pp_format *format_by_ending(const char *path)
{
	const char *dot = strrchr(path ?: "", '.');

	/* OProfile wrote text to a file of any name, and XML only on request. */
	for (size_t i = 0; dot && i < OP_ARRAY_SIZE(formats); i++)
		if (formats[i] != &pp_xml_format && !strcasecmp(dot + 1, formats[i]->name))
			return formats[i];
	return formats[0];
}

static void choose_output(struct opreport_request *request)
{
	struct pp_view *view = &request->view;
	int fd = !request->output_path || !strcmp(request->output_path, "-") ? STDOUT_FILENO : -1;

	if (!request->format)
		request->format = format_by_ending(request->output_path);
	view->is_for_people = request->format == &pp_text_format && view->kind == PP_REPORT_TABLE &&
			      (request->layout ? request->layout == OPREPORT_TABLE : isatty(fd));
	if (view->is_for_people)
		view->screen =
			(struct pp_screen){ op_terminal_width(fd), op_terminal_has_colour(fd),
					    op_terminal_is_utf8() };
}

static void choose_load(const struct opreport_request *request, struct pp_options *load)
{
	const struct pp_view *view = &request->view;
	enum pp_shape shape = view->table.shape;
	bool has_totals = shape == PP_SHAPE_CALL_GRAPH ||
			  (shape >= PP_SHAPE_SYMBOLS && view->table.inclusive);

	load->detail = has_totals || shape >= PP_SHAPE_TREE ? OP_DETAIL_STACKS :
		       shape >= PP_SHAPE_SYMBOLS || view->kind == PP_REPORT_STATS ?
							      OP_DETAIL_OFFSETS :
							      OP_DETAIL_IMAGES;
	load->by_address = view->show_address;
	load->names.lines = view->debug_info;
	load->names.namesakes = load->runs_apart = view->differential;
	for (size_t i = 0; i < view->table.sort_count; i++)
		load->names.lines |= view->table.sort[i] == PP_SORT_DEBUG;
	load->symbols_only_hide = has_totals && shape < PP_SHAPE_TREE;
	load->allow_empty = view->kind == PP_REPORT_STATS;
	if (view->kind == PP_REPORT_STATS)
		load->time = PP_TIME_STORED;
	if (load->grouping == PP_BY_PROCESS && view->kind == PP_REPORT_TABLE &&
	    shape == PP_SHAPE_GROUPS)
		load->step_ns = OP_ONE_WINDOW;
	if (view->kind != PP_REPORT_TABLE)
		load->merge |= PP_MERGE_TASKS;
	if (!view->is_for_people && load->grouping >= PP_BY_CGROUP)
		load->merge |= PP_MERGE_TGID;
	/* These two are about applications, however the session groups its flat reports. */
	if ((view->kind == PP_REPORT_TIMELINE || shape >= PP_SHAPE_TREE) && !load->grouping &&
	    !(load->merge & PP_MERGE_LIB))
		load->grouping = PP_BY_APPLICATION;
}

/* People have long cut --session-dir to --session, which --sessions is not to make ambiguous. */
static char *spell_out_session_dir(char *word, struct op_string_vec *made)
{
	size_t length = strcspn(word, "=");

	if (length < strlen("--ses") || strncmp(word, "--session", length) != 0)
		return word;
	op_vec_push(made, op_asprintf("--session-dir%s", word + length));
	return made->items[made->count - 1];
}

/* The value of --tree follows an equals sign; popt would take the next word for it too. */
static char **spell_out(int argc, char **argv, struct op_string_vec *made)
{
	char **words = op_memdup(argv, ((size_t)argc + 1) * sizeof(*argv));

	for (int i = 1; i < argc && strcmp(words[i], "--") != 0; i++)
		if (strlen(words[i]) > 3 && op_starts_with("--tree", words[i]))
			words[i] = "--tree=callees";
		else
			words[i] = spell_out_session_dir(words[i], made);
	return words;
}

struct op_error *opreport_request_parse(int argc, char **argv, struct opreport_request *request,
					struct op_reading **ret)
{
	struct op_reading_command command = { options, take, request, .allows_difference = true,
					      .uses_servers = true };
	OP_AUTO_STRINGS made = { 0 };
	OP_AUTO_FREE char **words = spell_out(argc, argv, &made);
	OP_AUTO(op_reading) *reading = NULL;

	request->view.threshold_is_default = request->view.top_is_default = true;
	OP_TRY(op_reading_create(argc, words, &command, &reading));
	request->view.title = reading->command_line;
	request->view.interval_is_default = !request->interval_ns;
	request->view.differential = reading->query.differential;
	choose_output(request);
	choose_shape(request, &reading->query.spec, &reading->options);
	OP_TRY(refuse_conflicts(request, &reading->options));
	choose_load(request, &reading->options);
	reading->options.names.without_advice =
		request->view.kind != PP_REPORT_STATS && request->format != &pp_html_format;
	if (request->format->prepare && !request->lists_sessions)
		OP_TRY(request->format->prepare(&request->view, &reading->options));
	/* A gate judges the time that was asked for, and no other that a page would offer. */
	reading->options.offers_both &= !request->has_gate;
	*ret = op_steal(reading);
	return NULL;
}
