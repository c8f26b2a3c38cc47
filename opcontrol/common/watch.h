/*
 * When a run ends. One with a command lasts as long as the command, which is passed our signals and
 * does with them as it would alone. Any other ends with its target, or on a signal.
 */
#ifndef OPCONTROL_COMMON_WATCH_H
#define OPCONTROL_COMMON_WATCH_H

#include "daemon/source/perf/target.h"
#include "libop/event/child.h"

struct op_watch {
	struct op_child *child; /* borrowed; or NULL */
	pid_t pid; /* of a process that is the target; else 0 */
	int signal_fd;
	int process_fd, cgroup_fd; /* or -1 */
	bool is_asked_to_end; /* by a signal that ends most programs */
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

/* After the run: waits until `fd` is readable, or a signal comes. False once one asks us to end. */
bool op_watch_linger(struct op_watch *watch, int fd);

/* After the run: waits for the command, however long it takes. */
void op_watch_await_child(struct op_watch *watch);

#endif
