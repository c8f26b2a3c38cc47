/*
 * Holds a command's processes, through ptrace, at each moment after which they could run code that
 * has no probes yet: a new process or thread, an exec, and a library that has been mapped.
 *
 * For the last, a probe in the dynamic loader sends SIGCONT. That stops a seized thread even if it
 * blocks the signal, and does no harm should the warden be killed first, as SIGSTOP or a breakpoint
 * would. Without privilege there is no such probe, and every system call stops instead. Nothing in
 * the processes is ever changed, and the kernel lets them go when the warden ends.
 */
#ifndef PR_WARDEN_H
#define PR_WARDEN_H

#include "libop/event/child.h"

struct pr_warden {
	struct op_child *child;
	bool stops_calls;
	/* Called while a thread is held. If it returns false, the thread is not let go. */
	bool (*on_stop)(void *context);
	void *context;
};

/* Before the child is released, and from the thread that will call the rest. */
OP_MUST_CHECK struct op_error *pr_warden_seize(const struct pr_warden *warden);
/* On SIGCHLD. Sets the child's `ended` and `status` when it has ended. */
void pr_warden_work(const struct pr_warden *warden);

#endif
