#include "opcontrol/optop/options.h"

#include <errno.h>
#include <strings.h>

#include "daemon/collect/pipeline.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/cli/cli.h"
#include "opcontrol/optop/feed.h"

#define DEFAULT_ROWS 20
#define MIN_INTERVAL_NS (100 * OP_MILLISECOND)
#define KEEP_QUOTA (UINT64_C(256) << 20)

enum option {
	INTERVAL = 1,
	WINDOW,
	VIEW,
	BY,
	FILTER,
	FRAMES,
	IDLE,
	PLAIN,
	REFRESHES,
	ROWS,
	IMAGE_PATH,
	SEARCH_DIRS
};

static const struct poptOption table[] = {
	{ "interval", 'i', POPT_ARG_STRING, NULL, INTERVAL, "between refreshes (1s)", "TIME" },
	{ "window", 'w', POPT_ARG_STRING, NULL, WINDOW,
	  "how far back the shares go (10s; in plain text, to the last refresh)", "TIME" },
	{ "view", 0, POPT_ARG_STRING, NULL, VIEW, "what to list first",
	  "symbols|images|applications|cgroups|processes" },
	{ "by", 0, POPT_ARG_STRING, NULL, BY, "the same, as opreport spells it",
	  "image|application|cgroup|process" },
	{ "filter", 'f', POPT_ARG_STRING, NULL, FILTER, "list only the rows that hold this",
	  "TEXT" },
	{ "frames", 0, POPT_ARG_STRING, NULL, FRAMES, "of programs in Python and its like",
	  "mixed|script|native" },
	{ "idle", 0, POPT_ARG_STRING, NULL, IDLE, "among waits, threads that do nothing else",
	  "auto|show|hide" },
	{ "plain", 'b', POPT_ARG_NONE, NULL, PLAIN, "print plain text, as when piped", NULL },
	{ "refreshes", 'n', POPT_ARG_STRING, NULL, REFRESHES, "print this many tables, and end",
	  "N" },
	{ "rows", 0, POPT_ARG_STRING, NULL, ROWS, "in each table of plain text (20; 0 for all)",
	  "N" },
	{ "image-path", 0, POPT_ARG_STRING, NULL, IMAGE_PATH,
	  "folders to search for binaries and debug files", "DIR,..." },
	{ "search-dirs", 0, POPT_ARG_STRING, NULL, SEARCH_DIRS, "folders to search for sources",
	  "DIR,..." },
	POPT_TABLEEND
};

static struct op_error *parse_time(const char *option, const char *text, uint64_t *ret_ns)
{
	if (!op_parse_duration(text, ret_ns) || *ret_ns < MIN_INTERVAL_NS || *ret_ns > OP_HOUR)
		return op_error_new(EINVAL, "%s takes a time from 100ms to 1h, not \"%s\"", option,
				    text);
	return NULL;
}

static struct op_error *parse_view(const char *text, struct optop_view *view)
{
	for (view->kind = 0; view->kind < OPTOP_TOP_KINDS; view->kind++)
		if (!strcasecmp(text, optop_kind_name(view->kind)))
			return NULL;
	return op_error_new(
		EINVAL,
		"--view takes symbols, images, applications, cgroups or processes, not \"%s\"",
		text);
}

static struct op_error *parse_grouping(const char *text, struct optop_view *view)
{
	static const enum pp_grouping groupings[] = { [OPTOP_IMAGES] = PP_BY_IMAGE,
						      [OPTOP_APPLICATIONS] = PP_BY_APPLICATION,
						      [OPTOP_CGROUPS] = PP_BY_CGROUP,
						      [OPTOP_PROCESSES] = PP_BY_PROCESS };

	for (view->kind = OPTOP_IMAGES; view->kind < OPTOP_TOP_KINDS; view->kind++)
		if (!strcasecmp(text, pp_grouping_noun(groupings[view->kind])))
			return NULL;
	return op_error_new(EINVAL, "--by takes image, application, cgroup or process, not \"%s\"",
			    text);
}

/* In place of a command, tgid:PID chooses one process of the machine, a cgroup or a family. */
static struct op_error *take_tgid(struct optop_options *options)
{
	const char *const *command = options->request.command;
	uint64_t pid;

	if (!command || !op_starts_with(*command, "tgid:"))
		return NULL;
	if (command[1])
		return op_error_new(EINVAL, "%s comes last, in place of a command", *command);
	OP_TRY(op_cli_parse_number("tgid:", *command + strlen("tgid:"), 1, INT32_MAX, &pid));
	options->view.subject.pid = (int32_t)pid;
	options->request.command = NULL;
	if (options->request.target.kind == OPD_TARGET_COMMAND)
		options->request.target =
			(struct opd_target){ .kind = OPD_TARGET_PROCESS, .pid = (pid_t)pid };
	return NULL;
}

static struct op_error *parse_frames(const char *text, enum pp_frames *ret)
{
	for (*ret = 0; pp_frames_names[*ret]; ++*ret)
		if (!strcasecmp(text, pp_frames_names[*ret]))
			return NULL;
	return op_error_new(EINVAL, "--frames takes mixed, script or native, not \"%s\"", text);
}

static struct op_error *parse_idle(const char *text, enum pp_idle *ret)
{
	for (*ret = PP_IDLE_AUTO; pp_idle_names[*ret - PP_IDLE_AUTO]; ++*ret)
		if (!strcasecmp(text, pp_idle_names[*ret - PP_IDLE_AUTO]))
			return NULL;
	return op_error_new(EINVAL, "--idle takes auto, show or hide, not \"%s\"", text);
}

static struct op_error *parse_folders(const char *option, const char *text,
				      struct op_string_vec *folders)
{
	op_split(text, ',', folders);
	op_for_each (folder, folders)
		if (access(*folder, F_OK))
			return op_error_errno("%s: cannot find %s", option, *folder);
	return NULL;
}

static struct op_error *take(void *context, int option, const char *value)
{
	struct optop_options *options = context;

	switch (option) {
	case INTERVAL:
		return parse_time("--interval", value, &options->interval_ns);
	case WINDOW:
		return parse_time("--window", value, &options->window_ns);
	case VIEW:
		return parse_view(value, &options->view);
	case BY:
		return parse_grouping(value, &options->view);
	case FRAMES:
		return parse_frames(value, &options->frames);
	case IDLE:
		return parse_idle(value, &options->idle);
	case FILTER:
		if (strlen(value) >= OPTOP_FILTER_SIZE)
			return op_error_new(EINVAL, "--filter takes at most %d bytes",
					    OPTOP_FILTER_SIZE - 1);
		memcpy(options->view.filter, value, strlen(value) + 1);
		return NULL;
	case IMAGE_PATH:
		return parse_folders("--image-path", value, &options->image_paths);
	case SEARCH_DIRS:
		return parse_folders("--search-dirs", value, &options->search_dirs);
	case ROWS:
		return op_cli_parse_number("--rows", value, 0, UINT32_MAX, &options->rows);
	case REFRESHES:
		options->plain = true;
		return op_cli_parse_number("--refreshes", value, 1, UINT32_MAX,
					   &options->refreshes);
	default:
		options->plain = true;
		return NULL;
	}
}

struct op_error *optop_options_parse(int argc, char **argv, struct optop_options *options)
{
	struct op_request *request = &options->request;
	struct op_request_command command = {
		.options = table,
		.take = take,
		.context = options,
		.usage = "[OPTION...] [COMMAND [ARG...] | --pid PID | --cgroup PATH | tgid:PID]",
	};

	options->interval_ns = OP_SECOND;
	options->rows = DEFAULT_ROWS;
	OP_TRY(op_request_parse(argc, argv, &command, request));
	OP_TRY(take_tgid(options));
	if (options->window_ns > options->interval_ns * OPTOP_MAX_PACKS)
		return op_error_new(
			EINVAL, "--window may be at most %d intervals; give a longer --interval",
			OPTOP_MAX_PACKS);
	if (request->target.kind == OPD_TARGET_COMMAND && !request->command)
		request->target.kind = OPD_TARGET_SYSTEM;
	/* Stacks are copied from memory, so those of whoever else runs here only on request. */
	if (!request->has_depth && opd_target_is_tasks(&request->target))
		request->settings.callgraph = OPD_DEFAULT_STACK_DEPTH;
	request->settings.keep_quota = KEEP_QUOTA;
	return NULL;
}

void optop_options_deinit(struct optop_options *options)
{
	op_settings_deinit(&options->request.settings);
	op_string_vec_deinit(&options->image_paths);
	op_string_vec_deinit(&options->search_dirs);
}

char *optop_options_describe(const struct optop_options *options)
{
	const struct opd_target *target = &options->request.target;
	struct op_buf text = { 0 };

	if (target->kind == OPD_TARGET_SYSTEM) {
		op_buf_puts(&text, "the machine");
	} else if (target->kind == OPD_TARGET_CGROUP) {
		op_buf_puts(&text, "cgroup ");
		op_buf_printable(&text, target->cgroup);
	} else if (target->kind == OPD_TARGET_PROCESS) {
		op_buf_printf(&text, "process %d", target->pid);
	} else {
		op_buf_printable(&text, op_basename(options->request.command[0]));
	}
	return op_buf_take_text(&text);
}
