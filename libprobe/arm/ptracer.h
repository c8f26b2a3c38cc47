/*
 * Holds a command's processes, through ptrace, at each moment after which they could run code that
 * has no probes yet: a new process or thread, an exec, and a library that has been mapped.
 *
 * For the last, a probe in the dynamic loader sends SIGCONT. That stops a seized thread even if it
 * blocks the signal, and does no harm should we be killed first, as SIGSTOP or a breakpoint would.
 * Without privilege there is no such probe, and every system call stops instead. The kernel lets
 * the processes go when we end.
 *
 * A process that ptrace would harm is let go at its exec: one that uses ptrace itself, as debuggers
 * and the leak sanitizer do, and a plain user's that is to gain privileges.
 */
#ifndef PR_PTRACER_H
#define PR_PTRACER_H

#include "libop/event/child.h"

enum pr_verdict {
	PR_GO_ON,
	PR_LET_GO, /* at an exec: it is held no more */
	PR_KEEP_STOPPED,
};

/* Starts zeroed, but for the first four. */
struct pr_ptracer {
	struct op_child *child;
	bool stops_calls;
	/* Called while a thread is held. `execed_pid` is its process at an exec, and else 0. */
	enum pr_verdict (*on_stop)(void *context, pid_t execed_pid);
	void *context;

	struct pr_tracee *tracees;
	uint64_t look_time_ns;
};

/* Before the child is released, and from the main thread, which also calls the rest. */
OP_MUST_CHECK struct op_error *pr_ptracer_seize(struct pr_ptracer *ptracer);
void pr_ptracer_deinit(struct pr_ptracer *ptracer);
/*
 * On SIGCHLD, and every PR_ROUND_MS. Sets the child's `ended` and `status` when it has ended. If
 * our other child, `spared_pid`, has ended, this does no more until the caller has reaped that.
 */
void pr_ptracer_work(struct pr_ptracer *ptracer, pid_t spared_pid);

#endif
