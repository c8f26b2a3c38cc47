#include "libprobe/warden.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { CALL_STOP = SIGTRAP | 0x80 };

static long request(int what, pid_t tid, long data)
{
	return syscall(SYS_ptrace, what, tid, 0L, data);
}

struct op_error *pr_warden_seize(const struct pr_warden *warden)
{
	if (request(PTRACE_SEIZE, warden->child->pid,
		    PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
			    PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD))
		return op_error_errno("cannot hold %s with ptrace", warden->child->path);
	return NULL;
}

static bool is_from_loader(pid_t tid)
{
	siginfo_t info;

	return !request(PTRACE_GETSIGINFO, tid, (long)&info) && info.si_code == SI_KERNEL;
}

static void resume(const struct pr_warden *warden, pid_t tid, int status)
{
	int signal = WSTOPSIG(status), event = status >> 16;
	int how = warden->stops_calls ? PTRACE_SYSCALL : PTRACE_CONT;

	/* A stop by job control, which lasts until the process is continued. */
	if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
		request(PTRACE_LISTEN, tid, 0);
	else if (event || signal == CALL_STOP || (signal == SIGCONT && is_from_loader(tid)))
		request(how, tid, 0);
	else
		request(how, tid, signal);
}

void pr_warden_work(const struct pr_warden *warden)
{
	struct op_child *child = warden->child;
	int status;

	for (pid_t tid; (tid = waitpid(-1, &status, __WALL | WNOHANG)) > 0;) {
		/* A signal goes on at once: if the warden died now, the thread would lose it. */
		bool is_signal = !(status >> 16) && WSTOPSIG(status) != CALL_STOP &&
				 WSTOPSIG(status) != SIGCONT;

		if (WIFSTOPPED(status)) {
			if (is_signal || warden->on_stop(warden->context))
				resume(warden, tid, status);
		} else if (tid == child->pid) {
			child->ended = true;
			child->status = status;
			return;
		}
	}
}
