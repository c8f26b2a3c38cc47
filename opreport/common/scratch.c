#include "opreport/common/scratch.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "libop/base/file.h"

static _Noreturn void remove_at_end(const char *path, int fd)
{
	sigset_t all;
	char nothing;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	while (read(fd, &nothing, 1) > 0)
		continue;
	op_error_destroy(op_remove_tree(AT_FDCWD, path));
	_exit(EXIT_SUCCESS);
}

struct op_error *op_scratch_create(struct op_scratch **ret)
{
	OP_AUTO_FREE char *path = op_asprintf("%s/oplens-XXXXXX", op_temp_dir());
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return op_error_errno("cannot prepare a temporary folder");

	OP_AUTO_CLOSE int ours = ends[0], theirs = ends[1];

	if (!mkdtemp(path))
		return op_error_advise(op_error_errno("cannot make a folder in %s", op_temp_dir()),
				       "name another place in TMPDIR");
	pid_t child = fork();

	if (child < 0) {
		struct op_error *error = op_error_errno("cannot prepare a temporary folder");

		rmdir(path);
		return error;
	}
	if (!child) {
		close(ours);
		remove_at_end(path, theirs);
	}
	*ret = op_new(struct op_scratch);
	**ret = (struct op_scratch){ op_steal(path), op_steal_fd(&ours), child };
	return NULL;
}

void op_scratch_destroy(struct op_scratch *scratch)
{
	if (!scratch)
		return;
	/* Other children may hold this end too, so closing it would not be enough. */
	shutdown(scratch->remover_fd, SHUT_WR);
	waitpid(scratch->remover, NULL, 0);
	close(scratch->remover_fd);
	free(scratch->path);
	free(scratch);
}
