#include "libop/cli/output.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "libop/base/file.h"
#include "libop/base/text.h"

#define PRIVATE_MODE 0600

static int open_temporary(struct op_output *output, const struct stat *replaced)
{
	OP_AUTO_FREE char *copy = op_strdup(output->path);
	const char *folder = dirname(copy);
	struct stat made;
	int fd = -1;

	output->temporary_path = op_asprintf("%s/.oplens-%d.tmp", folder, getpid());
	if (access("/proc/self/fd", X_OK) == 0)
		fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
	output->unnamed_fd = fd;
	if (fd < 0)
		fd = open(output->temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0 || fstat(fd, &made))
		return -1;
	output->mode = (replaced ?: &made)->st_mode & ACCESSPERMS;
	fchmod(fd, PRIVATE_MODE);
	return fd;
}

struct op_error *op_output_create(const char *path, struct op_output **ret)
{
	OP_AUTO(op_output) *output = op_new(struct op_output);
	struct stat status;

	output->unnamed_fd = output->folder_fd = output->finisher_fd = -1;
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

struct op_error *op_output_create_folder(const char *path, mode_t mode, struct op_output **ret)
{
	OP_AUTO(op_output) *output = NULL;

	OP_TRY(op_output_create(NULL, &output));
	output->path = op_strdup(path);
	output->made_folder = access(path, F_OK) != 0;
	OP_TRY(op_make_dirs(path, mode));
	output->folder_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (output->folder_fd < 0)
		return op_error_errno("cannot open the folder %s", path);
	*ret = op_steal(output);
	return NULL;
}

static struct op_error *remove_staging(const struct op_output *output)
{
	return op_remove_tree(output->folder_fd, op_basename(output->staging_path));
}

/* Returns an errno value. */
static int install_staging(const struct op_output *output)
{
	OP_AUTO_CLOSE int fd = openat(output->folder_fd, op_basename(output->staging_path),
				      O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return errno;
	OP_AUTO(op_error) *error = output->install(fd, output->folder_fd) ?: remove_staging(output);

	return error ? error->code : 0;
}

static void discard(const struct op_output *output)
{
	if (output->staging_path)
		op_error_destroy(remove_staging(output));
	if (output->temporary_path)
		unlink(output->temporary_path);
	if (output->made_folder)
		rmdir(output->path);
}

/* Returns an errno value. */
static int put_in_place(const struct op_output *output, bool is_private)
{
	OP_AUTO_FREE char *handle = op_asprintf("/proc/self/fd/%d", output->unnamed_fd);

	if (output->staging_path)
		return install_staging(output);
	if (!output->temporary_path)
		return 0;
	/* A file system that has no modes refuses, and the file is still wanted. */
	fchmod(fileno(output->stream), is_private ? output->mode & PRIVATE_MODE : output->mode);
	if (output->unnamed_fd >= 0 &&
	    linkat(AT_FDCWD, handle, AT_FDCWD, output->temporary_path, AT_SYMLINK_FOLLOW))
		return errno;
	return rename(output->temporary_path, output->path) ? errno : 0;
}

/* It outlives a command that is interrupted, to clear up after it. */
static _Noreturn void finish_when_told(const struct op_output *output, int fd)
{
	sigset_t all;
	char is_private;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);

	int failure = read(fd, &is_private, 1) == 1 ? put_in_place(output, is_private) : ECANCELED;

	if (failure)
		discard(output);
	send(fd, &failure, sizeof(failure), 0);
	_exit(EXIT_SUCCESS);
}

struct op_error *op_output_delegate(struct op_output *output)
{
	int ends[2];

	if (output->finisher_fd >= 0 ||
	    (!output->temporary_path && !output->made_folder && !output->staging_path))
		return NULL;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return op_error_errno("cannot prepare to write %s", output->path);

	OP_AUTO_CLOSE int ours = ends[0], theirs = ends[1];
	pid_t child = fork();

	if (child < 0)
		return op_error_errno("cannot prepare to write %s", output->path);
	if (!child) {
		close(ours);
		finish_when_told(output, theirs);
	}
	output->finisher_fd = op_steal_fd(&ours);
	return NULL;
}

struct op_error *op_output_stage(struct op_output *output, const char *name,
				 struct op_error *(*install)(int staging_fd, int folder_fd))
{
	/* The child shares the lock, so it lasts until that has cleared up. Some mounts have none.
	 */
	flock(output->folder_fd, LOCK_EX);
	output->staging_path = op_asprintf("%s/%s", output->path, name);
	output->install = install;
	OP_TRY(op_output_delegate(output));
	OP_TRY(remove_staging(output));
	return mkdirat(output->folder_fd, name, S_IRWXU) ?
		       op_error_errno("cannot write %s", output->path) :
		       NULL;
}

/* Returns an errno value, once the child has done it. */
static int tell_finisher(struct op_output *output, bool commits)
{
	OP_AUTO_CLOSE int fd = op_steal_fd(&output->finisher_fd);
	int failure = ECHILD;

	if (commits)
		send(fd, &(char){ output->is_private }, 1, MSG_NOSIGNAL);
	shutdown(fd, SHUT_WR);
	if (recv(fd, &failure, sizeof(failure), 0) > 0)
		wait(NULL);
	return failure;
}

void op_output_destroy(struct op_output *output)
{
	if (!output)
		return;
	if (output->stream && output->stream != stdout)
		fclose(output->stream);
	if (output->finisher_fd >= 0)
		tell_finisher(output, false);
	else if (output->stream)
		discard(output);
	op_cleanup_close(&output->folder_fd);
	free(output->staging_path);
	free(output->temporary_path);
	free(output->path);
	free(output);
}

struct op_error *op_output_commit(struct op_output *output)
{
	const char *name = output->path ?: "the standard output";

	if (fflush(output->stream) != 0 || ferror(output->stream))
		return op_error_errno("cannot write %s", name);
	errno = output->finisher_fd >= 0 ? tell_finisher(output, true) :
					   put_in_place(output, output->is_private);
	if (errno)
		return op_error_errno("cannot write %s", name);
	free(op_steal(output->temporary_path));
	free(op_steal(output->staging_path));
	output->made_folder = false;
	return NULL;
}
