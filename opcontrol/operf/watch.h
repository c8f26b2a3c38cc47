/* When a run ends: with its command or its target, or on a signal. */
#ifndef OPERF_WATCH_H
#define OPERF_WATCH_H

#include "daemon/source/target.h"
#include "libop/event/child.h"

struct operf_watch {
	struct op_child *child; /* borrowed; or NULL */
	pid_t pid; /* of a process that is the target; else 0 */
	int signal_fd;
	int process_fd, cgroup_fd; /* or -1 */
	bool ignores_interrupt; /* as in a script's background job; so then does the command */
	unsigned signals; /* that asked us to end */
	uint64_t deadline_ns; /* for the command to end in, after the first */
};

/*
 * Blocks the signals, so it comes after the child is created and before any thread is. A target
 * that names a thread is changed to its process.
 */
OP_MUST_CHECK struct op_error *operf_watch_create(struct opd_target *target, struct op_child *child,
						  struct operf_watch **ret);
void operf_watch_destroy(struct operf_watch *watch);
OP_DEFINE_AUTO(operf_watch)

/* Waits until `fd` is readable, or something else has happened. False once the run is over. */
bool operf_watch_wait(struct operf_watch *watch, int fd);

/*
 * After the run: waits for the command. If we were asked to end, it is too, and false means that
 * it has not.
 */
bool operf_watch_end_child(struct operf_watch *watch);

#endif
