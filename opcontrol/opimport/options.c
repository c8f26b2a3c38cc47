#include "opcontrol/opimport/options.h"

#include <errno.h>
#include <sys/stat.h>

#include "daemon/collect/pipeline.h"
#include "libop/base/text.h"
#include "libop/cli/cli.h"
#include "libop/store/reader.h"

/* The others are known by their letters. */
enum {
	OPTION_APPEND = 256,
	OPTION_KEEP,
	OPTION_ARGUMENTS,
	OPTION_KALLSYMS,
	OPTION_DEPTH,
	OPTION_SESSION,
	OPTION_USAGE
};

static const struct poptOption perf_table[] = {
	{ "separate-thread", 't', POPT_ARG_NONE, NULL, 't', "keep threads apart", NULL },
	{ "separate-cpu", 'c', POPT_ARG_NONE, NULL, 'c', "keep CPUs apart", NULL },
	{ "callgraph", 0, POPT_ARG_STRING, NULL, OPTION_DEPTH,
	  "keep up to DEPTH frames of each stack (512)", "DEPTH" },
	{ "with-arguments", 0, POPT_ARG_NONE, NULL, OPTION_ARGUMENTS,
	  "store the command line, and not only the program's name", NULL },
	POPT_TABLEEND
};

static const struct poptOption oprofile_table[] = {
	{ "session", 0, POPT_ARG_STRING, NULL, OPTION_SESSION, "the one to import (current)",
	  "NAME" },
	{ "abi", 'a', POPT_ARG_STRING, NULL, 'a', "the abi file, if the session has lost its own",
	  "FILE" },
	POPT_TABLEEND
};

static const struct poptOption table[] = {
	{ "session-dir", 'd', POPT_ARG_STRING, NULL, 'd', "where the samples go (./oprofile_data)",
	  "DIR" },
	{ "output", 'o', POPT_ARG_STRING, NULL, 'd', "the same", "DIR" },
	{ "append", 0, POPT_ARG_NONE, NULL, OPTION_APPEND,
	  "add to the current session, which is otherwise set aside", NULL },
	{ "root", 'R', POPT_ARG_STRING, NULL, 'R', "a copy of the recorded machine's files",
	  "DIR" },
	{ "image-path", 'p', POPT_ARG_STRING, NULL, 'p', "folders that hold the binaries",
	  "DIR,..." },
	{ "force", 'f', POPT_ARG_NONE, NULL, 'f',
	  "take binaries on trust where no build-id was recorded", NULL },
	{ "kallsyms", 0, POPT_ARG_STRING, NULL, OPTION_KALLSYMS,
	  "a copy of the recorded machine's /proc/kallsyms", "FILE" },
	{ "keep", 0, POPT_ARG_STRING, NULL, OPTION_KEEP,
	  "what the session keeps of each sampled image", "symbols|binaries|none" },
	{ "verbose", 'V', POPT_ARG_NONE, NULL, 'V', "say more", NULL },
	{ "version", 'v', POPT_ARG_NONE, NULL, 'v', "print the version", NULL },
	{ "help", '?', POPT_ARG_NONE, NULL, 'h', "print this help", NULL },
	{ NULL, 'h', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, 'h', NULL, NULL },
	{ "usage", 0, POPT_ARG_NONE, NULL, OPTION_USAGE, "list the options briefly", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)perf_table, 0, "For perf.data:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)oprofile_table, 0, "For OProfile:", NULL },
	POPT_TABLEEND
};

static struct op_error *check_folder(const char *option, const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return op_error_errno("cannot find %s %s", option, path);
	if (!S_ISDIR(status.st_mode))
		return op_error_new(ENOTDIR, "%s takes a folder, and %s is not one", option, path);
	return NULL;
}

static struct op_error *apply_value(struct opimport_options *options, int option, const char *value)
{
	struct opd_import_options *import = &options->import;
	uint64_t depth;

	switch (option) {
	case 'd':
		options->session_dir = value;
		return *value ? NULL : op_error_new(EINVAL, "--session-dir needs a path");
	case 'R':
		import->root = value;
		return check_folder("--root", value);
	case 'p':
		op_split(value, ',', &import->image_path);
		op_for_each (folder, &import->image_path)
			OP_TRY(check_folder("--image-path", *folder));
		return NULL;
	case 'a':
		import->abi_path = value;
		return NULL;
	case OPTION_SESSION:
		import->session = value;
		return NULL;
	case OPTION_ARGUMENTS:
		import->with_arguments = true;
		return NULL;
	case OPTION_KALLSYMS:
		import->kallsyms = value;
		return NULL;
	case OPTION_KEEP:
		return op_keep_mode_parse(value, &import->keep.mode);
	default:
		OP_TRY(op_cli_parse_number("--callgraph", value, 0, OPD_MAX_STACK_DEPTH, &depth));
		import->stack_depth = (uint32_t)depth;
		return NULL;
	}
}

static struct op_error *apply(poptContext context, struct opimport_options *options, int option)
{
	OP_AUTO_FREE char *value = poptGetOptArg(context);

	options->answered = option == 'h' || option == 'v' || option == OPTION_USAGE;
	if (option == 't')
		options->import.separate_thread = true;
	else if (option == 'c')
		options->import.separate_cpu = true;
	else if (option == 'f')
		options->import.force = true;
	else if (option == OPTION_APPEND)
		options->append = true;
	else if (option == 'V')
		options->verbose = true;
	else if (option == 'h')
		poptPrintHelp(context, stdout, 0);
	else if (option == OPTION_USAGE)
		poptPrintUsage(context, stdout, 0);
	else if (option == 'v')
		op_cli_print_version();
	else
		return apply_value(options, option, op_intern(&options->strings, value));
	return NULL;
}

/* Where perf itself looks. */
static const char *find_build_id_cache(struct op_interner *strings)
{
	const char *chosen = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	OP_AUTO_FREE char *usual = home ? op_asprintf("%s/.debug", home) : NULL;

	return chosen || usual ? op_intern(strings, chosen ? chosen : usual) : NULL;
}

struct op_error *opimport_options_parse(int argc, char **argv, struct opimport_options *options)
{
	OP_AUTO_FREE const char **words = op_cli_expand_prefixes(argc, argv, table, false);
	OP_AUTO_POPT context = poptGetContext("opimport", argc, words, table, 0);
	int option;

	poptSetOtherOptionHelp(context, "[OPTION...] (PERF.DATA | - | OPROFILE_DIR)");
	options->session_dir = OP_LOCAL_SESSION_DIR;
	options->import.stack_depth = OPD_DEFAULT_STACK_DEPTH;
	options->import.build_id_cache = find_build_id_cache(&options->strings);
	while ((option = poptGetNextOpt(context)) != -1) {
		if (option < 0)
			return op_cli_option_error(context, table, option);
		OP_TRY(apply(context, options, option));
		if (options->answered)
			return NULL;
	}
	if (!poptPeekArg(context))
		return op_error_new(EINVAL,
				    "nothing to import; name a perf.data file, - for standard "
				    "input, or the folder of an OProfile session");
	options->input = op_intern(&options->strings, poptGetArg(context));
	if (poptPeekArg(context))
		return op_error_new(EINVAL,
				    "one recording is imported at a time; add %s with --append",
				    poptPeekArg(context));
	return NULL;
}

void opimport_options_deinit(struct opimport_options *options)
{
	op_string_vec_deinit(&options->import.image_path);
	op_interner_deinit(&options->strings);
}
