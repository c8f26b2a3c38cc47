#include "libop/event/witness.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "libop/base/alloc.h"
#include "libop/base/proc.h"

/* timeout and systemd signal us first, and the others a moment later. */
enum { PATIENCE_MS = 10 };

/* Runs in a child that ends at once, so that the command remains our only child. */
static _Noreturn void spawn_cat(int fd)
{
	sigset_t all;
	pid_t pid;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	if (dup2(fd, STDIN_FILENO) < 0 || fcntl(STDIN_FILENO, F_SETFD, 0) < 0 ||
	    posix_spawn(&pid, "/bin/cat", NULL, NULL, (char *[]){ "cat", NULL },
			(char *[]){ NULL }))
		_exit(EXIT_FAILURE);
	send(STDIN_FILENO, &pid, sizeof(pid), MSG_NOSIGNAL);
	_exit(EXIT_SUCCESS);
}

void op_witness_init(struct op_witness *witness)
{
	int ends[2];

	*witness = (struct op_witness){ .pipe_fd = -1 };
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return;

	pid_t starter = fork();

	if (starter == 0)
		spawn_cat(ends[1]);
	close(ends[1]);
	witness->pipe_fd = ends[0];
	if (starter > 0 && waitpid(starter, NULL, 0) == starter)
		recv(ends[0], &witness->pid, sizeof(witness->pid), MSG_DONTWAIT);
}

void op_witness_deinit(struct op_witness *witness)
{
	op_cleanup_close(&witness->pipe_fd);
}

static uint64_t pending_signals(const struct op_witness *witness)
{
	OP_AUTO_FREE char *status = witness->pid ? op_proc_read(witness->pid, "status") : NULL;
	uint64_t mask = 0;

	if (status)
		op_proc_number(status, "ShdPnd", 0, 16, &mask);
	return mask | witness->unasked;
}

bool op_witness_take(struct op_witness *witness, int number)
{
	uint64_t bit = UINT64_C(1) << (number - 1);
	struct op_witness next;
	sigset_t same;

	if (!(pending_signals(witness) & bit))
		poll(NULL, 0, PATIENCE_MS);
	if (!(pending_signals(witness) & bit))
		return false;
	/* A pending signal cannot be cleared from outside, so a new process takes over. */
	op_witness_init(&next);
	next.unasked = pending_signals(witness) & ~bit;
	op_witness_deinit(witness);
	*witness = next;
	/* If we were signalled alone and then with the group, our second copy still waits. */
	sigemptyset(&same);
	sigaddset(&same, number);
	sigtimedwait(&same, NULL, &(struct timespec){ 0 });
	return true;
}
