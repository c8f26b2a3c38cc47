#include "opreport/opannotate/request.h"

#include "libop/base/text.h"
#include "libop/cli/terminal.h"

#define MAX_CONTEXT 1000000

enum option {
	SOURCE = 1,
	ASSEMBLY,
	INCLUSIVE,
	OUTPUT_DIR,
	SEARCH_DIRS,
	BASE_DIRS,
	INCLUDE_FILE,
	EXCLUDE_FILE,
	THRESHOLD,
	CONTEXT,
	COLOUR,
	INTEL,
	OBJDUMP_PARAMS,
	KCORE,
};

static const struct poptOption options[] = {
	{ "source", 's', POPT_ARG_NONE, NULL, SOURCE, "show the sources", NULL },
	{ "assembly", 'a', POPT_ARG_NONE, NULL, ASSEMBLY,
	  "show the assembly; with --source, both together", NULL },
	{ "inclusive", 0, POPT_ARG_NONE, NULL, INCLUSIVE,
	  "add the samples that passed through each line, as through a call", NULL },
	{ "output-dir", 'o', POPT_ARG_STRING, NULL, OUTPUT_DIR,
	  "write each source under this folder, at its full path", "DIR" },
	{ "search-dirs", 'd', POPT_ARG_STRING, NULL, SEARCH_DIRS, "folders to search for sources",
	  "DIR,..." },
	{ "base-dirs", 'b', POPT_ARG_STRING, NULL, BASE_DIRS,
	  "prefixes to strip from their paths first", "DIR,..." },
	{ "include-file", 0, POPT_ARG_STRING, NULL, INCLUDE_FILE, "show only these sources",
	  "GLOB,..." },
	{ "exclude-file", 0, POPT_ARG_STRING, NULL, EXCLUDE_FILE, "leave these sources out",
	  "GLOB,..." },
	{ "threshold", 't', POPT_ARG_STRING, NULL, THRESHOLD,
	  "leave out files or functions below this share", "PERCENT" },
	{ "context", 0, POPT_ARG_STRING, NULL, CONTEXT,
	  "show only lines with samples, and N around each", "N" },
	{ "color", 0, POPT_ARG_STRING, NULL, COLOUR, "colour hot lines: auto, always or never",
	  "WHEN" },
	{ "intel", 0, POPT_ARG_NONE, NULL, INTEL, "write x86 code in Intel's syntax", NULL },
	{ "objdump-params", 0, POPT_ARG_STRING, NULL, OBJDUMP_PARAMS,
	  "objdump's -M, -l, -S, --show-raw-insn and --no-addresses", "ARGS" },
	{ "kcore", 0, POPT_ARG_NONE, NULL, KCORE, "read the running kernel's code in /proc/kcore",
	  NULL },
	POPT_TABLEEND
};

static void add_disassembler_option(struct opannotate_request *request, const char *word)
{
	struct op_buf *list = &request->disassembler_options;

	if (*word)
		op_buf_printf(list, "%s%s", list->count ? "," : "", word);
}

static bool is_either(const char *word, const char *brief, const char *full)
{
	return !strcmp(word, brief) || !strcmp(word, full);
}

static bool take_objdump_flag(struct pp_annotate_view *view, const char *word)
{
	if (is_either(word, "-l", "--line-numbers"))
		view->line_numbers = true;
	else if (is_either(word, "-S", "--source"))
		view->source = true;
	else if (is_either(word, "--show-raw-insn", "--no-show-raw-insn"))
		view->raw_bytes = !op_starts_with(word, "--no-");
	else if (!strcmp(word, "--no-addresses"))
		view->no_addresses = true;
	else /* These ask for what is done anyway. */
		return is_either(word, "-d", "--disassemble") || is_either(word, "-w", "--wide") ||
		       is_either(word, "-C", "--demangle") ||
		       is_either(word, "-z", "--disassemble-zeroes") ||
		       op_starts_with(word, "--insn-width=");
	return true;
}

static struct op_error *take_objdump_params(struct opannotate_request *request, const char *text)
{
	static const char long_form[] = "--disassembler-options";
	OP_AUTO_FREE char *copy = op_strdup(text);
	bool in_options = false;
	char *rest;

	for (char *word = strtok_r(copy, " \t,", &rest); word;
	     word = strtok_r(NULL, " \t,", &rest)) {
		size_t skipped = op_starts_with(word, "-M")	 ? 2 :
				 op_starts_with(word, long_form) ? strlen(long_form) :
								   0;

		in_options = skipped || (in_options && *word != '-');
		if (in_options)
			add_disassembler_option(request, word + skipped + (word[skipped] == '='));
		else if (!take_objdump_flag(&request->view, word))
			return op_error_new(
				EINVAL,
				"--objdump-params: objdump is not run, and \"%s\" has no meaning here; these have: -M OPTIONS, -l, -S, --show-raw-insn, --no-addresses",
				word);
	}
	return NULL;
}

static struct op_error *take_list(const char *option, const char *text, struct op_string_vec *list)
{
	size_t before = list->count;

	op_split(text, ',', list);
	return list->count > before ? NULL : op_error_new(EINVAL, "%s needs a value", option);
}

static struct op_error *take_display(struct opannotate_request *request, int option,
				     const char *value)
{
	static const char *const colours[] = { "auto", "always", "never", NULL };
	uint64_t number;
	size_t index;

	switch (option) {
	case CONTEXT:
		OP_TRY(op_cli_parse_number("--context", value, 0, MAX_CONTEXT, &number));
		request->view.context = (uint32_t)number;
		request->view.only_sampled = true;
		return NULL;
	case COLOUR:
		OP_TRY(op_reading_parse_choice("--color", value, colours, &index));
		request->colour = (enum opannotate_colour)index;
		return NULL;
	case INTEL:
		request->needs_assembly = "--intel";
		add_disassembler_option(request, "intel");
		return NULL;
	case KCORE:
		request->needs_assembly = "--kcore";
		request->annotator.kcore = "/proc/kcore";
		return NULL;
	default:
		request->needs_assembly = "--objdump-params";
		return take_objdump_params(request, value);
	}
}

static struct op_error *take(void *context, int option, const char *value)
{
	struct opannotate_request *request = context;
	struct pp_annotate_view *view = &request->view;

	switch (option) {
	case SOURCE:
		view->source = true;
		return NULL;
	case ASSEMBLY:
		view->assembly = true;
		return NULL;
	case INCLUSIVE:
		request->annotator.inclusive = true;
		return NULL;
	case OUTPUT_DIR:
		view->output_dir = value;
		return *value ? NULL : op_error_new(EINVAL, "--output-dir needs a folder");
	case SEARCH_DIRS:
		return take_list("--search-dirs", value, &request->annotator.search_dirs);
	case BASE_DIRS:
		return take_list("--base-dirs", value, &request->annotator.base_dirs);
	case INCLUDE_FILE:
		return take_list("--include-file", value, &view->include_files);
	case EXCLUDE_FILE:
		return take_list("--exclude-file", value, &view->exclude_files);
	case THRESHOLD:
		return op_reading_parse_threshold(value, &view->threshold);
	default:
		return take_display(request, option, value);
	}
}

static struct op_error *check(const struct opannotate_request *request)
{
	const struct pp_annotate_view *view = &request->view;

	if (request->needs_assembly && !view->assembly)
		return op_error_new(EINVAL, "%s needs --assembly", request->needs_assembly);
	if (!view->source && !view->assembly)
		return op_error_new(EINVAL, "give --source, --assembly or both");
	if (view->assembly && view->output_dir)
		return op_error_new(
			EINVAL,
			"--output-dir is for sources alone; redirect the assembly to a file");
	if (view->assembly && (view->include_files.count || view->exclude_files.count))
		return op_error_new(
			EINVAL,
			"--include-file and --exclude-file are for sources alone; choose functions with --include-symbols");
	if (view->output_dir && view->only_sampled)
		return op_error_new(
			EINVAL, "--output-dir keeps every line in its place; leave out --context");
	if (request->annotator.base_dirs.count && !request->annotator.search_dirs.count)
		return op_error_new(EINVAL, "--base-dirs needs --search-dirs");
	return NULL;
}

static bool wants_colour(const struct opannotate_request *request)
{
	if (request->view.output_dir)
		return false;
	if (request->colour != OPANNOTATE_AUTO)
		return request->colour == OPANNOTATE_ALWAYS;
	return op_terminal_has_colour(STDOUT_FILENO);
}

struct op_error *opannotate_request_parse(int argc, char **argv, struct opannotate_request *request,
					  struct op_reading **ret)
{
	const struct op_reading_command command = { options, take, request,
						    .folder_role = "session-dir" };

	OP_TRY(op_reading_create(argc, argv, &command, ret));
	OP_TRY(check(request));
	struct op_reading *reading = *ret;

	op_for_each (folder, &request->annotator.search_dirs)
		if (access(*folder, F_OK) != 0)
			op_notify_error(reading->notifier,
					op_error_errno("--search-dirs: cannot find %s", *folder));
	/* Without the assembly, totals are summed by source file (files.h). */
	request->annotator.only_marks_calls = !request->view.assembly;
	request->view.colour = wants_colour(request);
	request->view.command_line = reading->command_line;
	request->view.notifier = reading->notifier;
	request->annotator.disassembler_options = op_buf_text(&request->disassembler_options);
	return NULL;
}

void opannotate_request_deinit(struct opannotate_request *request)
{
	op_string_vec_deinit(&request->view.include_files);
	op_string_vec_deinit(&request->view.exclude_files);
	op_string_vec_deinit(&request->annotator.search_dirs);
	op_string_vec_deinit(&request->annotator.base_dirs);
	op_vec_deinit(&request->disassembler_options);
}
