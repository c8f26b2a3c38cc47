/*
 * A run that samples without the daemon, as operf and optop do. The steps come in the order in
 * which they stand here. After an error, `failure_code` is the exit status.
 */
#ifndef OPCONTROL_COMMON_RUN_H
#define OPCONTROL_COMMON_RUN_H

#include "daemon/source/sampler.h"
#include "opcontrol/common/request.h"
#include "opcontrol/common/watch.h"

struct op_run {
	struct op_request *request; /* borrowed */
	struct op_notifier notifier;
	int failure_code;

	struct op_child *child; /* or NULL */
	uint64_t java_tag;
	struct op_watch *watch;
	struct op_event_list *events;
	struct op_writer *writer;
	struct op_string_vec image_filter;
	struct opd_recorder *recorder;
	struct opd_sampler *sampler;
};

void op_run_init(struct op_run *run, struct op_request *request, struct op_notifier notifier);
void op_run_deinit(struct op_run *run);

/* Forks the command, if there is one, and holds it. */
OP_MUST_CHECK struct op_error *op_run_hold(struct op_run *run);
/* Blocks the signals, finds the target and chooses the events. No thread has been started. */
OP_MUST_CHECK struct op_error *op_run_prepare(struct op_run *run);
/* What the request decides of `options` is filled in. */
OP_MUST_CHECK struct op_error *op_run_open(struct op_run *run, const char *session_dir,
					   struct opd_recorder_options options);
/* Raises the priority of this thread, which is to drain the rings, and of any that it starts. */
OP_MUST_CHECK struct op_error *op_run_start(struct op_run *run, uint64_t flush_interval_ns);
/* Lets the command go. */
OP_MUST_CHECK struct op_error *op_run_release(struct op_run *run);

/* Once the watch is over: waits for the command, says how it ended, and returns its exit status. */
int op_run_finish_command(struct op_run *run);

#endif
