#include "libop/cli/output.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>

#include "libop/base/file.h"
#include "libop/base/text.h"

static int open_temporary(struct op_output *output, const struct stat *replaced)
{
	OP_AUTO_FREE char *copy = op_strdup(output->path);
	const char *folder = dirname(copy);
	int fd = -1;

	output->temporary_path = op_asprintf("%s/.oplens-%d.tmp", folder, getpid());
	if (access("/proc/self/fd", X_OK) == 0)
		fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
	output->unnamed_fd = fd;
	if (fd < 0)
		fd = open(output->temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd >= 0 && replaced)
		fchmod(fd, replaced->st_mode & 0777);
	return fd;
}

struct op_error *op_output_create(const char *path, struct op_output **ret)
{
	OP_AUTO(op_output) *output = op_new(struct op_output);
	struct stat status;

	output->unnamed_fd = -1;
	if (!path || !strcmp(path, "-")) {
		output->stream = stdout;
		*ret = op_steal(output);
		return NULL;
	}
	bool exists = stat(path, &status) == 0;
	bool in_place = exists && (!S_ISREG(status.st_mode) || op_starts_with(path, "/dev/std") ||
				   op_starts_with(path, "/dev/fd/"));

	if (exists && !in_place)
		output->path = realpath(path, NULL);
	if (!output->path)
		output->path = op_strdup(path);
	int fd = in_place ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY) :
			    open_temporary(output, exists ? &status : NULL);

	if (fd < 0)
		return op_error_errno("cannot write %s", path);
	output->stream = fdopen(fd, "w");
	if (!output->stream)
		op_out_of_memory();
	*ret = op_steal(output);
	return NULL;
}

void op_output_destroy(struct op_output *output)
{
	if (!output)
		return;
	if (output->stream && output->stream != stdout) {
		fclose(output->stream);
		if (output->temporary_path)
			unlink(output->temporary_path);
	}
	free(output->temporary_path);
	free(output->path);
	free(output);
}

struct op_error *op_output_commit(struct op_output *output)
{
	const char *name = output->path ? output->path : "the standard output";

	if (fflush(output->stream) != 0 || ferror(output->stream))
		return op_error_errno("cannot write %s", name);
	if (!output->temporary_path)
		return NULL;
	if (output->unnamed_fd >= 0) {
		OP_AUTO_FREE char *handle = op_asprintf("/proc/self/fd/%d", output->unnamed_fd);

		if (linkat(AT_FDCWD, handle, AT_FDCWD, output->temporary_path, AT_SYMLINK_FOLLOW))
			return op_error_errno("cannot write %s", name);
	}
	if (rename(output->temporary_path, output->path) < 0)
		return op_error_errno("cannot write %s", name);
	free(op_steal(output->temporary_path));
	return NULL;
}
