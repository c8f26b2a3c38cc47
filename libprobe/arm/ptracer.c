#include "libprobe/arm/ptracer.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "libop/base/clock.h"
#include "libop/base/hash.h"
#include "libop/base/proc.h"
#include "libprobe/arm/restart.h"

#define LOOK_INTERVAL_NS (20 * OP_MILLISECOND)

enum { CALL_STOP = SIGTRAP | 0x80 };
/* An exec comes soon after a fork or another exec, and to stop at every call for good is slow. */
enum { CALLS_BEFORE_EXEC = 500 };

struct pr_tracee {
	struct pr_restart restart; /* which has its id */
	pid_t parent; /* the thread that forked it, or 0 */
	uint32_t child_count;
	uint32_t calls_to_watch; /* for the exec of a privileged program */
	UT_hash_handle hh;
};

static long request(int what, pid_t tid, long data)
{
	return syscall(SYS_ptrace, what, tid, 0L, data);
}

static struct pr_tracee *find(const struct pr_ptracer *ptracer, pid_t tid)
{
	struct pr_tracee *tracee;

	HASH_FIND(hh, ptracer->tracees, &tid, sizeof(tid), tracee);
	return tracee;
}

static uint32_t calls_to_watch(void)
{
	return geteuid() == 0 ? 0 : CALLS_BEFORE_EXEC;
}

static struct pr_tracee *tracee_of(struct pr_ptracer *ptracer, pid_t tid)
{
	struct pr_tracee *tracee = find(ptracer, tid);

	if (tracee)
		return tracee;
	tracee = op_new(struct pr_tracee);
	tracee->restart.tid = tid;
	tracee->calls_to_watch = calls_to_watch();
	HASH_ADD(hh, ptracer->tracees, restart.tid, sizeof(tid), tracee);
	return tracee;
}

static void forget(struct pr_ptracer *ptracer, pid_t tid)
{
	struct pr_tracee *tracee = find(ptracer, tid);

	if (!tracee)
		return;

	struct pr_tracee *parent = find(ptracer, tracee->parent);

	if (parent && parent->child_count) {
		/* It gets its SIGCHLD only once we have reaped the child. */
		pr_restart_look(&parent->restart);
		parent->child_count--;
	}
	HASH_DEL(ptracer->tracees, tracee);
	free(tracee);
}

struct op_error *pr_ptracer_seize(struct pr_ptracer *ptracer)
{
	if (request(PTRACE_SEIZE, ptracer->child->pid,
		    PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
			    PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD))
		return op_error_errno("cannot hold %s with ptrace", ptracer->child->path);
	return NULL;
}

void pr_ptracer_deinit(struct pr_ptracer *ptracer)
{
	OP_HASH_FREE_ALL(ptracer->tracees);
}

/* A traced process is denied the privileges of a set-user-ID program, unless root traces it. */
static bool execs_privileged(pid_t tid, const struct __ptrace_syscall_info *call)
{
	if (geteuid() == 0 || call->op != PTRACE_SYSCALL_INFO_ENTRY || call->entry.nr != SYS_execve)
		return false;

	OP_AUTO_FREE char *memory = op_asprintf("/proc/%d/mem", tid);
	OP_AUTO_CLOSE int fd = open(memory, O_RDONLY | O_CLOEXEC);
	char name[PATH_MAX] = "";

	if (pread(fd, name, sizeof(name) - 1, (off_t)call->entry.args[0]) <= 0)
		return false;

	OP_AUTO_FREE char *path =
		op_asprintf("/proc/%d/%s/%s", tid, *name == '/' ? "root" : "cwd", name);

	return op_program_privilege(path);
}

static void go_on(const struct pr_ptracer *ptracer, const struct pr_tracee *tracee, int signal)
{
	bool stops_calls = ptracer->stops_calls || tracee->calls_to_watch ||
			   pr_restart_needs_calls(&tracee->restart);

	request(stops_calls ? PTRACE_SYSCALL : PTRACE_CONT, tracee->restart.tid, signal);
}

static bool may_go_on(const struct pr_ptracer *ptracer)
{
	return ptracer->on_stop(ptracer->context, 0) != PR_KEEP_STOPPED;
}

static void take_call(struct pr_ptracer *ptracer, struct pr_tracee *tracee)
{
	pid_t tid = tracee->restart.tid;
	struct __ptrace_syscall_info call = { 0 };

	syscall(SYS_ptrace, PTRACE_GET_SYSCALL_INFO, tid, sizeof(call), &call);
	if (execs_privileged(tid, &call)) {
		request(PTRACE_DETACH, tid, 0);
		forget(ptracer, tid);
		return;
	}
	pr_restart_on_call(&tracee->restart, &call);
	tracee->calls_to_watch -= tracee->calls_to_watch && call.op == PTRACE_SYSCALL_INFO_EXIT;
	if (!ptracer->stops_calls || may_go_on(ptracer))
		go_on(ptracer, tracee, 0);
}

/* Any other signal goes on at once: if we died meanwhile, the thread would lose it. */
static void take_signal(struct pr_ptracer *ptracer, struct pr_tracee *tracee, int signal)
{
	siginfo_t info;
	bool is_from_loader = signal == SIGCONT &&
			      !request(PTRACE_GETSIGINFO, tracee->restart.tid, (long)&info) &&
			      info.si_code == SI_KERNEL;

	if (is_from_loader)
		signal = 0;
	pr_restart_on_signal(&tracee->restart, signal);
	if (!is_from_loader || may_go_on(ptracer))
		go_on(ptracer, tracee, signal);
}

static void take_exec(struct pr_ptracer *ptracer, struct pr_tracee *tracee, pid_t former_tid)
{
	pid_t pid = tracee->restart.tid;
	enum pr_verdict verdict = ptracer->on_stop(ptracer->context, pid);

	if (former_tid != pid)
		forget(ptracer, former_tid);
	tracee->restart = (struct pr_restart){ .tid = pid };
	tracee->calls_to_watch = calls_to_watch();
	if (verdict == PR_LET_GO) {
		request(PTRACE_DETACH, pid, 0);
		forget(ptracer, pid);
	} else if (verdict == PR_GO_ON) {
		go_on(ptracer, tracee, 0);
	}
}

static void take_stop(struct pr_ptracer *ptracer, pid_t tid, int status)
{
	struct pr_tracee *tracee = tracee_of(ptracer, tid);
	int signal = WSTOPSIG(status), event = status >> 16;
	unsigned long other_tid = 0;

	if (event)
		request(PTRACE_GETEVENTMSG, tid, (long)&other_tid);
	if (signal == CALL_STOP) {
		take_call(ptracer, tracee);
	} else if (!event) {
		take_signal(ptracer, tracee, signal);
	} else if (event == PTRACE_EVENT_EXEC) {
		take_exec(ptracer, tracee, (pid_t)other_tid);
	} else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
		/* A stop by job control, which lasts until the process is continued. */
		request(PTRACE_LISTEN, tid, 0);
	} else {
		/* This is a new thread's first stop, or one that SIGCONT causes in every thread. */
		if (event == PTRACE_EVENT_STOP)
			pr_restart_on_signal(&tracee->restart, 0);
		if ((event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) && other_tid) {
			tracee_of(ptracer, (pid_t)other_tid)->parent = tid;
			tracee->child_count++;
		}
		if (may_go_on(ptracer))
			go_on(ptracer, tracee, 0);
	}
}

static void look_at_parents(struct pr_ptracer *ptracer)
{
	uint64_t now_ns = op_clock_ns(CLOCK_MONOTONIC);

	if (now_ns < ptracer->look_time_ns)
		return;
	for (struct pr_tracee *tracee = ptracer->tracees; tracee; tracee = tracee->hh.next)
		if (tracee->child_count)
			pr_restart_look(&tracee->restart);
	/* With very many parents, this still takes only a tenth of our time. */
	ptracer->look_time_ns =
		now_ns + OP_MAX(LOOK_INTERVAL_NS, 10 * (op_clock_ns(CLOCK_MONOTONIC) - now_ns));
}

void pr_ptracer_work(struct pr_ptracer *ptracer, pid_t spared_pid)
{
	struct op_child *child = ptracer->child;
	bool had_ended = child->ended;

	/* Its end is passed on at once. Those that outlive it are let go on at later calls. */
	while (child->ended == had_ended) {
		siginfo_t next = { 0 };
		int status;

		if (waitid(P_ALL, 0, &next, WEXITED | WNOHANG | WNOWAIT | __WALL) || !next.si_pid ||
		    next.si_pid == spared_pid)
			break;
		if (next.si_code != CLD_TRAPPED)
			forget(ptracer, next.si_pid);
		if (waitpid(next.si_pid, &status, WNOHANG | __WALL) <= 0)
			continue;
		if (WIFSTOPPED(status)) {
			take_stop(ptracer, next.si_pid, status);
		} else if (next.si_pid == child->pid && !had_ended) {
			child->ended = true;
			child->status = status;
		}
	}
	look_at_parents(ptracer);
}
