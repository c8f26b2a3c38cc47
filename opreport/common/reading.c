#include "opreport/common/reading.h"

#include <errno.h>
#include <signal.h>
#include <strings.h>
#include <sys/stat.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/control/choice.h"
#include "libop/control/options.h"
#include "libop/control/service.h"
#include "libpp/format/waits.h"
#include "libpp/query/pattern.h"
#include "opreport/common/unpack.h"

enum shared_option {
	SESSION_DIR = 1000,
	SYSTEM,
	IMAGE_PATH,
	ROOT,
	VMLINUX,
	DEMANGLE,
	BY,
	MERGE,
	INCLUDE_SYMBOLS,
	EXCLUDE_SYMBOLS,
	EXCLUDE_DEPENDENT,
	INLINE,
	FRAMES,
	WALL,
	IDLE,
	FOCUS,
	IGNORE,
	VERBOSE,
	VERSION,
};

static const struct poptOption shared_options[] = {
	{ "session-dir", 0, POPT_ARG_STRING, NULL, SESSION_DIR,
	  "the session folder (default: ./oprofile_data, else opcontrol's, else the service's)",
	  "DIR" },
	{ "system", 0, POPT_ARG_NONE, NULL, SYSTEM, "read the service's history", NULL },
	{ "image-path", 'p', POPT_ARG_STRING, NULL, IMAGE_PATH,
	  "folders to search for binaries, modules and debug files", "DIR,..." },
	{ "root", 'R', POPT_ARG_STRING, NULL, ROOT, "a prefix for the paths of binaries", "DIR" },
	{ "vmlinux", 0, POPT_ARG_STRING, NULL, VMLINUX, "the kernel's file, for its lines and code",
	  "FILE" },
	{ "demangle", 'D', POPT_ARG_STRING, NULL, DEMANGLE,
	  "C++, Rust, D and OCaml names: none, normal or smart", "STYLE" },
	{ "by", 0, POPT_ARG_STRING, NULL, BY,
	  "group by application, image, cgroup, thread, process or host", "KEY" },
	{ "merge", 'm', POPT_ARG_STRING, NULL, MERGE,
	  "sum over cpu, lib, tid, tgid, unitmask or all", "KEY,..." },
	{ "include-symbols", 'i', POPT_ARG_STRING, NULL, INCLUDE_SYMBOLS, "take only these symbols",
	  "NAME,..." },
	{ "exclude-symbols", 'e', POPT_ARG_STRING, NULL, EXCLUDE_SYMBOLS, "leave these symbols out",
	  "NAME,..." },
	{ "exclude-dependent", 'x', POPT_ARG_NONE, NULL, EXCLUDE_DEPENDENT,
	  "leave out libraries and the kernel", NULL },
	{ "inline", 0, POPT_ARG_NONE, NULL, INLINE, "treat inlined functions as functions", NULL },
	{ "frames", 0, POPT_ARG_STRING, NULL, FRAMES,
	  "of programs in Python and its like: mixed, script or native", "KIND" },
	{ "wall", 0, POPT_ARG_NONE, NULL, WALL, "add the recorded waits to CPU time", NULL },
	{ "idle", 0, POPT_ARG_STRING, NULL, IDLE, "among waits, threads that did nothing else",
	  "auto|show|hide" },
	{ "focus", 0, POPT_ARG_STRING, NULL, FOCUS, "take only stacks through such a function",
	  "PATTERN,..." },
	{ "ignore", 0, POPT_ARG_STRING, NULL, IGNORE, "leave out stacks through such a function",
	  "PATTERN,..." },
	{ "verbose", 'V', POPT_ARG_STRING, NULL, VERBOSE, "say what is being read", "all" },
	{ "version", 'v', POPT_ARG_NONE, NULL, VERSION, "show the version", NULL },
	POPT_TABLEEND
};

struct op_error *op_reading_parse_choice(const char *option, const char *text,
					 const char *const *names, size_t *ret_index)
{
	OP_AUTO_BUF list = { 0 };

	for (*ret_index = 0; names[*ret_index]; ++*ret_index) {
		if (!strcasecmp(text, names[*ret_index]))
			return NULL;
		op_buf_printf(&list, "%s%s",
			      !list.count	    ? "" :
			      names[*ret_index + 1] ? ", " :
						      " or ",
			      names[*ret_index]);
	}
	return op_error_new(EINVAL, "%s takes %s, not \"%s\"", option, op_buf_text(&list), text);
}

struct op_error *op_reading_parse_threshold(const char *text, double *ret)
{
	char *end;

	*ret = strtod(text, &end);
	if (end == text || (*end && strcmp(end, "%") != 0) || !(*ret >= 0 && *ret <= 100))
		return op_error_new(
			EINVAL, "--threshold takes a percentage from 0 to 100, not \"%s\"", text);
	return NULL;
}

/* Sets the bit for the place in `names` of each word in a list. */
static struct op_error *parse_choices(const char *option, const char *text,
				      const char *const *names, unsigned *ret_bits)
{
	OP_AUTO_STRINGS words = { 0 };
	size_t index;

	op_split(text, ',', &words);
	if (!words.count)
		return op_reading_parse_choice(option, text, names, &index);
	op_for_each (word, &words) {
		OP_TRY(op_reading_parse_choice(option, *word, names, &index));
		*ret_bits |= 1U << index;
	}
	return NULL;
}

static struct op_error *check_exists(const char *option, const char *path)
{
	return access(path, F_OK) == 0 ? NULL : op_error_errno("%s: cannot find %s", option, path);
}

static struct op_error *take_list(const char *option, const char *text, struct op_string_vec *list)
{
	size_t before = list->count;

	pp_split_list(text, list);
	return list->count > before ? NULL : op_error_new(EINVAL, "%s needs a name", option);
}

static struct op_error *take_merge(const char *text, struct pp_options *options)
{
	/* In the order of enum pp_merge's bits. */
	static const char *const names[] = { "cpu", "tid", "tgid", "unitmask", "lib", "all", NULL };
	const unsigned all = PP_MERGE_LIB << 1;

	OP_TRY(parse_choices("--merge", text, names, &options->merge));
	if (options->merge & all)
		options->merge = all - 1;
	return NULL;
}

static struct op_error *take_grouping(const char *text, struct pp_options *options)
{
	static const char *const names[] = { "application", "image", "cgroup", "thread",
					     "process",	    "host",  NULL };
	size_t index;

	OP_TRY(op_reading_parse_choice("--by", text, names, &index));
	options->grouping = PP_BY_APPLICATION + (enum pp_grouping)index;
	return NULL;
}

static struct op_error *take_idle(const char *text, struct pp_options *options)
{
	size_t index;

	OP_TRY(op_reading_parse_choice("--idle", text, pp_idle_names, &index));
	options->idle = PP_IDLE_AUTO + (enum pp_idle)index;
	return NULL;
}

static struct op_error *take_search(struct op_reading *reading, int option, const char *value)
{
	struct pp_search *search = &reading->options.names.search;
	size_t first = search->image_paths.count;

	if (option == VMLINUX) {
		search->vmlinux = value;
		return check_exists("--vmlinux", value);
	}
	if (option == ROOT) {
		op_vec_push(&search->roots, op_strdup(value));
		return check_exists("--root", value);
	}
	op_split(value, ',', &search->image_paths);
	for (size_t i = first; i < search->image_paths.count; i++)
		op_notify_error(reading->notifier,
				check_exists("--image-path", search->image_paths.items[i]));
	return NULL;
}

/* What people take for the session folder. Any other fault is told when the folder is read. */
static struct op_error *check_session_dir(const char *path)
{
	OP_AUTO_FREE char *real = realpath(path, NULL);
	OP_AUTO_FREE char *samples = op_asprintf("%s/samples", path);
	struct stat status;

	if (!*path)
		return op_error_new(EINVAL, "--session-dir needs a folder");
	if (!real || stat(real, &status) || !S_ISDIR(status.st_mode) || !access(samples, F_OK))
		return NULL;
	for (int depth = 0; depth < 2 && strrchr(real, '/'); depth++) {
		char *slash = strrchr(real, '/');
		bool is_samples = !strcmp(slash, "/samples");

		*slash = '\0';

		OP_AUTO_FREE char *symbols = op_asprintf("%s/" OP_SYMBOLS_DIR, real);

		if (is_samples && !access(symbols, F_OK))
			return op_error_new(
				EINVAL,
				"%s lies inside a session folder; give --session-dir=%s, and session:NAME for a saved session",
				path, real);
	}
	return NULL;
}

static struct op_error *take_folder(struct op_reading *reading, int option, const char *value)
{
	char *history = NULL;

	if (reading->options.session_dir && reading->reads_history != (option == SYSTEM))
		return op_error_new(EINVAL,
				    "--system and --session-dir are two places to read; give one");
	reading->reads_history = option == SYSTEM;
	if (reading->reads_history) {
		OP_TRY(op_service_history(&history));
		op_vec_push(&reading->values, history);
	}
	reading->options.session_dir = history ? history : value;
	return history ? NULL : check_session_dir(value);
}

static struct op_error *take_shared(struct op_reading *reading, int option, const char *value)
{
	static const char *const styles[] = { "normal", "none", "smart", NULL };
	static const char *const topics[] = { "all",   "debug", "bfd", "level1",
					      "sfile", "stats", "xml", NULL };
	struct pp_options *options = &reading->options;
	unsigned unused = 0;
	size_t index;

	switch (option) {
	case SESSION_DIR:
	case SYSTEM:
		return take_folder(reading, option, value);
	case IMAGE_PATH ... VMLINUX:
		return take_search(reading, option, value);
	case DEMANGLE:
		OP_TRY(op_reading_parse_choice("--demangle", value, styles, &index));
		options->names.demangle = (enum pp_demangle)index;
		return NULL;
	case BY:
		return take_grouping(value, options);
	case MERGE:
		return take_merge(value, options);
	case INCLUDE_SYMBOLS:
		return take_list("--include-symbols", value, &options->include_symbols);
	case EXCLUDE_SYMBOLS:
		return take_list("--exclude-symbols", value, &options->exclude_symbols);
	case EXCLUDE_DEPENDENT:
		options->exclude_dependent = true;
		return NULL;
	case INLINE:
		options->inlined = true;
		return NULL;
	case FRAMES:
		OP_TRY(op_reading_parse_choice("--frames", value, pp_frames_names, &index));
		options->frames = (enum pp_frames)index;
		return NULL;
	case WALL:
		options->time = PP_TIME_WALL;
		return NULL;
	case IDLE:
		return take_idle(value, options);
	case FOCUS:
		return take_list("--focus", value, &options->focus);
	case IGNORE:
		return take_list("--ignore", value, &options->ignore);
	case VERBOSE:
		reading->least_level = OP_DEBUG;
		return parse_choices("--verbose", value, topics, &unused);
	default:
		op_cli_print_version();
		exit(EXIT_SUCCESS);
	}
}

static void notify(void *context, enum op_level level, const char *message)
{
	struct op_reading *reading = context;

	if (level < reading->least_level)
		return;
	flockfile(stderr);
	op_cli_progress_clear(&reading->progress_state);
	if (reading->side)
		op_notify(op_cli_notifier(OP_DEBUG), level, "%s: %s", reading->side, message);
	else
		op_notify(op_cli_notifier(OP_DEBUG), level, "%s", message);
	funlockfile(stderr);
}

static struct op_error *refuse_recordings(const struct pp_spec *spec)
{
	op_for_each (path, &spec->values[PP_TAG_PATH]) {
		OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, *path);
		char magic[8];

		if (fd >= 0 && op_read_at(fd, magic, sizeof(magic), 0) &&
		    (!memcmp(magic, "PERFILE2", 8) || !memcmp(magic, "2ELIFREP", 8)))
			return op_error_new(
				EINVAL,
				"%s is a recording of perf; run opimport on it, and then this command without it",
				*path);
	}
	return NULL;
}

static struct op_error *parse(struct op_reading *reading, int argc, char **argv)
{
	const struct op_reading_command *command = &reading->command;
	static const struct poptOption none[] = { POPT_TABLEEND };
	const struct poptOption options[] = {
		{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)command->options, 0, NULL, NULL },
		{ NULL, 0, POPT_ARG_INCLUDE_TABLE,
		  (void *)(command->uses_servers ? op_server_options : none), 0,
		  command->uses_servers ? "Reaching a server:" : NULL, NULL },
		{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)shared_options, 0,
		  "Options of every tool that reads profiles:", NULL },
		POPT_AUTOHELP POPT_TABLEEND
	};
	OP_AUTO_FREE const char **words = op_cli_expand_prefixes(argc, argv, options, false);
	OP_AUTO_POPT context = poptGetContext(NULL, argc, words, options, 0);
	int option;

	poptSetOtherOptionHelp(context, "[OPTION...] [SPECIFICATION...]");
	while ((option = poptGetNextOpt(context)) > 0) {
		char *value = poptGetOptArg(context);

		op_vec_push(&reading->values, value);
		if (option >= OP_FIRST_SERVER_OPTION)
			OP_TRY(op_server_take(&reading->server, option, value));
		else if (option >= SESSION_DIR)
			OP_TRY(take_shared(reading, option, value));
		else
			OP_TRY(command->take(command->context, option, value));
	}
	if (option != -1)
		return op_cli_option_error(context, options, option);
	OP_TRY(pp_query_parse(poptGetArgs(context), op_clock_ns(CLOCK_REALTIME), &reading->query));
	if (reading->query.differential && !command->allows_difference)
		return op_error_new(EINVAL,
				    "only opreport shows differences; leave out the braces");
	OP_TRY(refuse_recordings(&reading->query.old));
	return refuse_recordings(&reading->query.spec);
}

/* Leaves `*ret_folder` alone unless the path is that of a file. */
static struct op_error *unpack_if_file(struct op_reading *reading, const char *path,
				       char **ret_folder)
{
	struct stat status;

	if (stat(path, &status) || S_ISDIR(status.st_mode))
		return NULL;
	if (!reading->scratch)
		OP_TRY(op_scratch_create(&reading->scratch));
	return op_unpack(path, reading->scratch, ret_folder);
}

/* Two sides that name one file get one folder, and so are known to share a history. */
static struct op_error *open_tagged_archives(struct op_reading *reading)
{
	struct op_string_vec *sides[] = { &reading->query.spec.values[PP_TAG_ARCHIVE],
					  &reading->query.old.values[PP_TAG_ARCHIVE] };

	for (size_t i = 0; i < OP_ARRAY_SIZE(sides); i++) {
		OP_AUTO_FREE char *path = sides[i]->count ? op_strdup(sides[i]->items[0]) : NULL;
		OP_AUTO_FREE char *folder = NULL;

		if (path)
			OP_TRY(unpack_if_file(reading, path, &folder));
		for (size_t j = i; folder && j < OP_ARRAY_SIZE(sides); j++)
			if (sides[j]->count && !strcmp(sides[j]->items[0], path)) {
				free(sides[j]->items[0]);
				sides[j]->items[0] = op_strdup(folder);
			}
	}
	return NULL;
}

/* --session-dir may name an archive too, whose binaries are then sought under it. */
static struct op_error *open_session_archive(struct op_reading *reading)
{
	struct pp_options *options = &reading->options;
	char *folder = NULL;

	if (!options->session_dir)
		return NULL;
	OP_TRY(unpack_if_file(reading, options->session_dir, &folder));
	if (folder) {
		op_vec_push(&reading->values, folder);
		options->session_dir = folder;
	}
	OP_AUTO_FREE char *samples = op_asprintf("%s/" OP_SAMPLES_DIR, options->session_dir);
	OP_AUTO_FREE char *inside = op_asprintf("%s" OP_DEFAULT_SESSION_DIR, options->session_dir);

	if (!access(samples, F_OK) || access(inside, F_OK) ||
	    op_same_path(options->session_dir, "/"))
		return NULL;
	op_vec_push(&options->names.search.roots, op_strdup(options->session_dir));
	options->session_dir = inside;
	op_vec_push(&reading->values, op_steal(inside));
	return NULL;
}

/* The default action is the quiet end, but a parent may have left the signal ignored or blocked. */
static void end_on_closed_pipe(void)
{
	sigset_t signals;

	signal(SIGPIPE, SIG_DFL);
	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

struct op_error *op_reading_create(int argc, char **argv, const struct op_reading_command *command,
				   struct op_reading **ret)
{
	OP_AUTO(op_reading) *reading = op_new(struct op_reading);
	struct op_buf line = { 0 };

	end_on_closed_pipe();
	op_buf_puts(&line, program_invocation_short_name);
	for (int i = 1; i < argc; i++)
		op_buf_printf(&line, " %s", argv[i]);
	reading->command_line = op_buf_take_text(&line);
	reading->command = *command;
	reading->least_level = OP_INFO;
	reading->notifier = (struct op_notifier){ notify, reading };
	reading->progress = op_cli_progress_init(&reading->progress_state);
	reading->options.window_ns = OP_ONE_WINDOW;
	reading->options.names.notifier = reading->notifier;
	reading->options.names.progress = reading->progress;
	reading->server = op_server_defaults(reading->notifier);
	OP_TRY(parse(reading, argc, argv));
	OP_TRY(open_tagged_archives(reading));
	OP_TRY(open_session_archive(reading));
	if (reading->query.differential)
		reading->options.merge |= PP_MERGE_TASKS;
	*ret = op_steal(reading);
	return NULL;
}

void op_reading_destroy(struct op_reading *reading)
{
	if (!reading)
		return;
	struct pp_options *options = &reading->options;

	op_cli_progress_clear(&reading->progress_state);
	op_string_vec_deinit(&options->include_symbols);
	op_string_vec_deinit(&options->exclude_symbols);
	op_string_vec_deinit(&options->focus);
	op_string_vec_deinit(&options->ignore);
	op_string_vec_deinit(&options->names.search.session_dirs);
	op_string_vec_deinit(&options->names.search.image_paths);
	op_string_vec_deinit(&options->names.search.roots);
	op_string_vec_deinit(&reading->values);
	pp_query_deinit(&reading->query);
	op_scratch_destroy(reading->scratch);
	free(reading->command_line);
	free(reading);
}

/* The service's folder lies in the default one, and stands in for it while that has no session. */
static void look_within(struct op_reading *reading, const struct op_string_vec *sessions)
{
	if (!op_same_path(reading->options.session_dir, OP_DEFAULT_SESSION_DIR) ||
	    op_session_dir_holds(OP_DEFAULT_SESSION_DIR, sessions) ||
	    !op_session_dir_holds(OP_SERVICE_SESSION_DIR, sessions))
		return;
	reading->options.session_dir = OP_SERVICE_SESSION_DIR;
	op_notify(reading->notifier, OP_INFO,
		  OP_DEFAULT_SESSION_DIR
		  " holds no such profile, so this is the service's history; --system names that");
}

void op_reading_find_session(struct op_reading *reading, const struct pp_spec *spec)
{
	const struct op_string_vec *sessions = &spec->values[PP_TAG_SESSION];
	const char *role = reading->command.folder_role;

	if (reading->has_folder || reading->options.loader || pp_spec_has(spec, PP_TAG_ARCHIVE))
		return;
	reading->has_folder = true;
	if (reading->options.session_dir) {
		look_within(reading, sessions);
		return;
	}
	char *folder = op_session_dir_choose(sessions, reading->notifier);

	op_vec_push(&reading->values, folder);
	reading->options.session_dir = folder;

	OP_AUTO_FREE char *shown = op_printable(reading->options.session_dir);

	if (!role || *role)
		fprintf(stderr, "Using %s/samples/ for %s\n", shown,
			role ? role : "samples directory.");
}

static struct op_error *load(struct op_reading *reading, const struct pp_spec *spec,
			     struct pp_profile **ret)
{
	op_reading_find_session(reading, spec);
	if (reading->reads_history && access(reading->options.session_dir, F_OK) != 0 &&
	    errno == ENOENT)
		return op_error_new(ENOENT,
				    "No sample found: the service has left no history in %s; "
				    "start it with: sudo systemctl enable --now oprofiled",
				    reading->options.session_dir);

	op_alloc_favour_speed();

	struct op_error *error = pp_profile_load(spec, &reading->options, ret);

	op_cli_progress_clear(&reading->progress_state);
	return error;
}

/* A page says it itself. */
static void tell_of_idle(const struct op_reading *reading, const struct pp_profile *profile,
			 const char *lead)
{
	OP_AUTO_BUF text = { 0 };

	if (!profile->waits.hides_idle || reading->options.offers_both)
		return;
	pp_buf_idle_time(&text, profile);
	op_notify(reading->notifier, OP_INFO, "%s%s; --idle=show brings them back", lead,
		  op_buf_text(&text));
}

struct op_error *op_reading_load(struct op_reading *reading, struct pp_profile **ret)
{
	OP_TRY(load(reading, &reading->query.spec, ret));
	tell_of_idle(reading, *ret, "");
	return NULL;
}

static bool shows_idle(const struct pp_profile *profile)
{
	return profile->waits.idle_ns && !profile->waits.hides_idle;
}

/* Whatever is said meanwhile is true of that side alone, and so names it. */
static struct op_error *load_side(struct op_reading *reading, const struct pp_spec *spec,
				  struct pp_profile **ret)
{
	op_reading_find_session(reading, spec);
	reading->side = spec == &reading->query.old ? "the old side" : "the new side";

	struct op_error *error = op_error_prefix(load(reading, spec, ret), "%s", reading->side);

	reading->side = NULL;
	return error;
}

struct op_error *op_reading_load_sides(struct op_reading *reading, struct pp_profile **ret_old,
				       struct pp_profile **ret_new)
{
	OP_TRY(load_side(reading, &reading->query.old, ret_old));
	if (shows_idle(*ret_old))
		reading->options.idle = PP_IDLE_SHOW;
	OP_TRY(load_side(reading, &reading->query.spec, ret_new));
	/* Idle threads must be on both sides or on neither. */
	if (shows_idle(*ret_new) && (*ret_old)->waits.hides_idle) {
		reading->options.idle = PP_IDLE_SHOW;
		pp_profile_destroy(op_steal(*ret_old));
		OP_TRY(load_side(reading, &reading->query.old, ret_old));
	}
	tell_of_idle(reading, *ret_old, "on the old side, ");
	tell_of_idle(reading, *ret_new, "on the new side, ");
	return NULL;
}
