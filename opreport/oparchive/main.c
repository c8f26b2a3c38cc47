/* oparchive: copies chosen samples, and the files behind them, to a folder or one file. */
#include <fcntl.h>
#include <sys/stat.h>

#include "libop/base/text.h"
#include "libop/cli/output.h"
#include "libpp/annotate/archive.h"
#include "libpp/annotate/install.h"
#include "libpp/annotate/tar.h"
#include "opreport/common/confine.h"
#include "opreport/common/reading.h"

enum option { OUTPUT = 1, LIST, SOURCES, SEARCH_DIRS, BASE_DIRS };

static const struct poptOption options[] = {
	{ "output-directory", 'o', POPT_ARG_STRING, NULL, OUTPUT,
	  "the folder to fill, or a file that ends in .tar.zst", "PATH" },
	{ "list-files", 'l', POPT_ARG_NONE, NULL, LIST, "only list what would be copied", NULL },
	{ "sources", 's', POPT_ARG_NONE, NULL, SOURCES, "take the sampled functions' sources too",
	  NULL },
	{ "search-dirs", 'd', POPT_ARG_STRING, NULL, SEARCH_DIRS, "folders to search for sources",
	  "DIR,..." },
	{ "base-dirs", 'b', POPT_ARG_STRING, NULL, BASE_DIRS,
	  "prefixes to strip from their paths first", "DIR,..." },
	POPT_TABLEEND
};

static struct op_error *take(void *context, int option, const char *value)
{
	struct pp_archive_options *request = context;

	if (option == OUTPUT)
		request->folder = value;
	else if (option == LIST)
		request->listing = stdout;
	else if (option == SOURCES)
		request->with_sources = true;
	else
		op_split(value, ',',
			 option == SEARCH_DIRS ? &request->sources.search_dirs :
						 &request->sources.base_dirs);
	return NULL;
}

static void request_deinit(struct pp_archive_options *request)
{
	op_string_vec_deinit(&request->sources.search_dirs);
	op_string_vec_deinit(&request->sources.base_dirs);
}

static bool names_a_file(const char *path)
{
	static const char *const endings[] = { ".tar.zst", ".tzst",   ".tar.gz",
					       ".tgz",	   ".tar.xz", ".tar" };
	struct stat status;

	if (!stat(path, &status) && S_ISDIR(status.st_mode))
		return false;
	for (size_t i = 0; i < OP_ARRAY_SIZE(endings); i++)
		if (op_ends_with(path, endings[i]))
			return true;
	return false;
}

/* The archive is made in a scratch folder, which is where a confined command may then write. */
static struct op_error *open_file(const char *path, struct op_scratch **ret_scratch,
				  struct op_output **ret)
{
	OP_TRY(op_scratch_create(ret_scratch));
	OP_TRY(op_output_create(path, ret));
	(*ret)->is_private = true;
	(*ret)->folder_fd = open((*ret_scratch)->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return (*ret)->folder_fd < 0 ? op_error_errno("cannot open %s", (*ret_scratch)->path) :
				       NULL;
}

static struct op_error *open_folder(const char *path, struct op_output **ret)
{
	OP_TRY(pp_archive_check_folder(path));
	OP_TRY(op_output_create_folder(path, S_IRWXU, ret));
	if (fchmod((*ret)->folder_fd, S_IRWXU))
		return op_error_errno("cannot make %s private", path);
	return op_output_stage(*ret, PP_ARCHIVE_STAGING, pp_archive_install);
}

static struct op_error *check(const struct pp_archive_options *request)
{
	if (request->sources.search_dirs.count && !request->with_sources)
		return op_error_new(EINVAL, "--search-dirs needs --sources");
	if (request->sources.base_dirs.count && !request->sources.search_dirs.count)
		return op_error_new(EINVAL, "--base-dirs needs --search-dirs");
	if (request->listing)
		return NULL;
	if (!request->folder || !*request->folder)
		return op_error_new(EINVAL, "give --output-directory=DIR, or --list-files");
	return NULL;
}

static struct op_error *run(int argc, char **argv)
{
	OP_CLEANUP(request_deinit) struct pp_archive_options request = { 0 };
	const struct op_reading_command command = { options, take, &request,
						    .folder_role = "session-dir" };
	OP_AUTO(op_reading) *reading = NULL;
	OP_AUTO(op_scratch) *scratch = NULL;
	OP_AUTO(op_output) *output = NULL;
	OP_AUTO(pp_profile) *profile = NULL;

	OP_TRY(op_reading_create(argc, argv, &command, &reading));
	OP_TRY(check(&request));
	if (reading->options.idle == PP_IDLE_HIDE)
		return op_error_new(EINVAL,
				    "an archive keeps idle threads; give --idle when you read it");
	if (request.listing)
		request.folder = NULL;
	request.spec = &reading->query.spec;
	request.load = &reading->options;
	reading->options.window_ns = 0;
	reading->options.keeps_load = reading->options.keeps_processes = true;
	reading->options.time = PP_TIME_STORED;
	if (reading->options.frames == PP_FRAMES_MIXED)
		reading->options.frames = PP_FRAMES_STORED;
	reading->options.merge |= PP_MERGE_TASKS;

	const char *path = request.folder;

	OP_TRY(!path		  ? op_output_create(NULL, &output) :
	       names_a_file(path) ? open_file(path, &scratch, &output) :
				    open_folder(path, &output));
	request.folder = scratch ? scratch->path : output->staging_path;
	request.destination = scratch ? NULL : path;
	OP_TRY(op_reading_confine(reading, output));
	OP_TRY(op_reading_load(reading, &profile));
	OP_TRY(pp_archive_write(profile, &request));
	if (scratch)
		OP_TRY(op_error_prefix(pp_tar_pack(output->folder_fd, path, fileno(output->stream)),
				       "cannot write %s", path));
	return op_output_commit(output);
}

int main(int argc, char **argv)
{
	return op_cli_finish(run(argc, argv));
}
