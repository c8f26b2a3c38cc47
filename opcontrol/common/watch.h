/* When a run ends: with its command or its target, or on a signal. */
#ifndef OPCONTROL_COMMON_WATCH_H
#define OPCONTROL_COMMON_WATCH_H

#include "daemon/source/target.h"
#include "libop/event/child.h"

struct op_watch {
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
OP_MUST_CHECK struct op_error *op_watch_create(struct opd_target *target, struct op_child *child,
					       struct op_watch **ret);
void op_watch_destroy(struct op_watch *watch);
OP_DEFINE_AUTO(op_watch)

/* Waits until `fd` is readable, or something else has happened. False once the run is over. */
bool op_watch_wait(struct op_watch *watch, int fd);

/* After the run: returns once a signal has asked us to end. */
void op_watch_linger(struct op_watch *watch);

/*
 * After the run: waits for the command. If we were asked to end, it is too, and false means that
 * it has not.
 */
bool op_watch_end_child(struct op_watch *watch);

#endif
