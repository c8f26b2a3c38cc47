/*
 * Hides from a thread the interruptions that only ptrace causes. The kernel discards a signal that
 * a process ignores, such as SIGCHLD, unless the process is traced: then it wakes the thread to
 * show the tracer. Most system calls resume by themselves after that, but epoll_wait(),
 * sigtimedwait() and a few more fail with EINTR. Such a call is made again, with what is left of
 * its timeout.
 *
 * For example, a thread forks and calls epoll_wait() for 1000 ms.
 *  1. While it has children, pr_restart_look() notes when it fell asleep.
 *  2. A child exits after 700 ms. The thread stops with SIGCHLD, and pr_restart_on_signal() winds
 * it back to the call. From here on it stops at system calls.
 *  3. At the call's entry, pr_restart_on_call() changes the timeout to 300 ms.
 *  4. At its exit, that puts the register back. Unless it was interrupted again, it runs on freely.
 */
#ifndef PR_RESTART_H
#define PR_RESTART_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/types.h>

enum pr_restart_state {
	PR_CALL_UNKNOWN,
	PR_CALL_ASLEEP, /* seen so in /proc */
	PR_CALL_ENTERED,
	PR_CALL_INTERRUPTED, /* its exit was seen, with EINTR */
	PR_CALL_REWOUND,
};

/* Of one thread. Starts as { tid }. */
struct pr_restart {
	pid_t tid;
	enum pr_restart_state state;
	uint64_t start_ns; /* the call began no later than this */
	uint64_t first_argument, pc;
	uint64_t switches; /* how often the thread had gone to sleep, when it was seen asleep */
	unsigned changed_argument; /* the index of its timeout, or 0 */
	uint64_t original_value;
};

/* For a thread that is not stopped. */
void pr_restart_look(struct pr_restart *restart);
/* At a stop for a signal, or with 0 at one that ptrace made for itself. */
void pr_restart_on_signal(struct pr_restart *restart, int number);
/* At a system call's entry or exit. */
void pr_restart_on_call(struct pr_restart *restart, const struct __ptrace_syscall_info *call);

static inline bool pr_restart_needs_calls(const struct pr_restart *restart)
{
	return restart->state >= PR_CALL_ENTERED;
}

#endif
