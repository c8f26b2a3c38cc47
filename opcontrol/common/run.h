/*
 * A run that samples without the daemon, as operf and optop do. This half minds the command and the
 * signals, and supervises the other (recording.h). The steps come in the order in
 * which they stand here. After an error, `failure_code` is the exit status.
 */
#ifndef OPCONTROL_COMMON_RUN_H
#define OPCONTROL_COMMON_RUN_H

#include "daemon/service/supervisor.h"
#include "opcontrol/common/request.h"
#include "opcontrol/common/watch.h"

enum { OP_EXIT_NO_EVENTS = 2 };

struct op_run {
	struct op_request *request; /* borrowed */
	struct op_notifier notifier;
	int failure_code;
	/* For whom root records, or NULL. The command runs as that user, and the worker is to. */
	const struct op_user *user;

	struct op_child *child; /* or NULL */
	struct op_watch *watch;
	struct op_event_list *events;
	uint64_t more_capabilities; /* that a worker needs before it is confined */
	struct opd_supervisor *supervisor;
};

void op_run_init(struct op_run *run, struct op_request *request, struct op_notifier notifier);
void op_run_deinit(struct op_run *run);

/* Forks the command, if there is one, and holds it. */
OP_MUST_CHECK struct op_error *op_run_hold(struct op_run *run);
/* Blocks the signals, finds the target and chooses the events. No thread has been started. */
OP_MUST_CHECK struct op_error *op_run_prepare(struct op_run *run);
/* Starts a worker, as in opd_supervisor_options, and returns when it is ready. */
OP_MUST_CHECK struct op_error *op_run_start(
	struct op_run *run,
	struct op_error *(*work)(void *context, const struct opd_worker *worker), void *context);
/* Lets the command go. */
OP_MUST_CHECK struct op_error *op_run_release(struct op_run *run);

/* Returns true when the watch is over, and false if the worker has ended first. */
bool op_run_wait(struct op_run *run);

/* Once the watch is over: waits for the command, says how it ended, and returns its exit status. */
int op_run_finish_command(struct op_run *run);

#endif
