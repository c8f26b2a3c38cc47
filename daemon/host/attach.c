#include "daemon/host/attach.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "daemon/host/hotspot.h"
#include "libop/base/file.h"

enum { ANSWER_FD = 0 };

static _Noreturn void run_helper(int32_t pid, int answer_fd)
{
	sigset_t ends;

	dup2(answer_fd, ANSWER_FD);
	op_close_from(ANSWER_FD + 1);
	prctl(PR_SET_NAME, "oplens-attach");
	sigemptyset(&ends);
	sigaddset(&ends, SIGALRM);
	sigaddset(&ends, SIGIO);
	sigprocmask(SIG_UNBLOCK, &ends, NULL);
	fcntl(ANSWER_FD, F_SETOWN, getpid());
	fcntl(ANSWER_FD, F_SETFL, O_ASYNC);
	alarm(OPD_ATTACH_TIME_LIMIT_S + 1);

	int pid_fd = (int)syscall(SYS_pidfd_open, pid, 0);
	struct op_error *error = pid_fd < 0 ? op_error_errno("cannot open the process") :
					      opd_hotspot_attach(pid, pid_fd);

	dprintf(ANSWER_FD, "%.*s\n", OPD_ATTACH_ANSWER_SIZE - 2,
		error && error->code != ESRCH ? error->message : "");
	_exit(EXIT_SUCCESS);
}

/* The helper is a grandchild, so nobody has to wait for it. */
int opd_attach_jvm(int32_t pid)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;

	OP_AUTO_CLOSE int reader = ends[0], writer = ends[1];
	pid_t child = fork();

	if (!child && !fork())
		run_helper(pid, writer);
	if (!child)
		_exit(EXIT_SUCCESS);
	return child > 0 && waitpid(child, NULL, 0) == child ? op_steal_fd(&reader) : -1;
}
