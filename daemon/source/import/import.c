#include "daemon/source/import/import.h"

#include <errno.h>
#include <sys/stat.h>

#include "daemon/host/door.h"
#include "daemon/source/import/oprofile.h"
#include "daemon/source/import/perf.h"
#include "daemon/source/import/search.h"
#include "libop/base/file.h"

struct opd_import {
	struct opd_import_options options;
	char *data_path; /* or NULL */
	struct opd_perf *perf; /* one of these two */
	struct opd_oprofile *oprofile;
};

static const char *name_of(const char *path)
{
	return strcmp(path, "-") ? path : "standard input";
}

struct op_error *opd_import_find(const char *path, int *ret_fd)
{
	*ret_fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) :
				      fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	if (*ret_fd < 0)
		return op_error_errno("cannot open %s", name_of(path));
	if (isatty(*ret_fd))
		return op_error_new(EINVAL,
				    "%s is a terminal; name a perf.data file, or pipe one in",
				    name_of(path));
	return NULL;
}

static struct op_error *open_folder(struct opd_import *import, const char *path)
{
	struct stat status;

	/* perf record --kcore and --threads write a folder. */
	import->data_path = op_asprintf("%s/data", path);
	if (op_file_stat(import->data_path, &status) || !S_ISREG(status.st_mode))
		return opd_oprofile_open(path, &import->options, &import->oprofile);

	int fd = op_file_open_regular(AT_FDCWD, import->data_path);

	return fd < 0 ? op_error_errno("cannot open %s", import->data_path) :
			opd_perf_open(fd, import->data_path, &import->options, &import->perf);
}

static int open_debug_file(void *door, const struct op_owners *owners, int root_fd,
			   const char *path)
{
	return opd_door_open_file(door,
				  &(struct opd_file_request){ path, root_fd, .owners = *owners });
}

struct op_error *opd_import_open(int fd, const char *path, const struct opd_import_options *options,
				 struct opd_import **ret)
{
	OP_AUTO(opd_import) *import = op_new(struct opd_import);
	struct stat status;

	import->options = *options;
	import->options.keep.context = options->door;
	import->options.keep.open_kallsyms = opd_search_open_kallsyms;
	import->options.keep.open_debug_file = options->door ? open_debug_file : NULL;
	if (strcmp(path, "-") != 0 && !fstat(fd, &status) && S_ISDIR(status.st_mode))
		OP_TRY(open_folder(import, path));
	else
		OP_TRY(opd_perf_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), name_of(path), &import->options,
				     &import->perf));
	*ret = op_steal(import);
	return NULL;
}

void opd_import_destroy(struct opd_import *import)
{
	if (!import)
		return;
	opd_perf_destroy(import->perf);
	opd_oprofile_destroy(import->oprofile);
	free(import->data_path);
	free(import);
}

struct op_error *opd_import_run(struct opd_import *import, struct op_writer *writer)
{
	return import->perf ? opd_perf_run(import->perf, writer) :
			      opd_oprofile_run(import->oprofile, writer);
}
