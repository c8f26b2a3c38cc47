#include "daemon/source/import/import.h"

#include <errno.h>
#include <sys/stat.h>

#include "daemon/source/import/oprofile.h"
#include "daemon/source/import/perf.h"
#include "libop/base/file.h"

struct opd_import {
	struct opd_import_options options;
	struct opd_perf *perf; /* one of these two */
	struct opd_oprofile *oprofile;
};

static struct op_error *open_file(struct opd_import *import, const char *path)
{
	bool is_standard_input = !strcmp(path, "-");
	int fd = is_standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) :
				     open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	const char *name = is_standard_input ? "standard input" : path;

	if (fd < 0)
		return op_error_errno("cannot open %s", name);
	if (isatty(fd)) {
		close(fd);
		return op_error_new(
			EINVAL, "%s is a terminal; name a perf.data file, or pipe one in", name);
	}
	return opd_perf_open(fd, name, &import->options, &import->perf);
}

static struct op_error *open_folder(struct opd_import *import, const char *path)
{
	OP_AUTO_FREE char *data = op_asprintf("%s/data", path);
	struct stat status;

	/* perf record --kcore and --threads write a folder. */
	if (!stat(data, &status) && S_ISREG(status.st_mode))
		return open_file(import, data);
	return opd_oprofile_open(path, &import->options, &import->oprofile);
}

struct op_error *opd_import_open(const char *path, const struct opd_import_options *options,
				 struct opd_import **ret)
{
	OP_AUTO(opd_import) *import = op_new(struct opd_import);
	struct stat status;

	import->options = *options;
	if (strcmp(path, "-") != 0 && !stat(path, &status) && S_ISDIR(status.st_mode))
		OP_TRY(open_folder(import, path));
	else
		OP_TRY(open_file(import, path));
	*ret = op_steal(import);
	return NULL;
}

void opd_import_destroy(struct opd_import *import)
{
	if (!import)
		return;
	opd_perf_destroy(import->perf);
	opd_oprofile_destroy(import->oprofile);
	free(import);
}

struct op_error *opd_import_run(struct opd_import *import, struct op_writer *writer)
{
	return import->perf ? opd_perf_run(import->perf, writer) :
			      opd_oprofile_run(import->oprofile, writer);
}
