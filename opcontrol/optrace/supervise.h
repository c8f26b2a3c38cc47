/*
 * The process that the user started. It keeps the command, the signals, ptrace and the armer, and
 * reads no file of the target: see daemon/service/supervisor.h. A worker that dies after it had
 * armed the probes is replaced, and meanwhile the target runs on without them.
 */
#ifndef OPTRACE_SUPERVISE_H
#define OPTRACE_SUPERVISE_H

#include "libop/event/child.h"
#include "opcontrol/optrace/options.h"

/* Traces or lists. `child` is the command, not yet released; or NULL. */
OP_MUST_CHECK struct op_error *optrace_supervise(const struct optrace_options *options,
						 struct op_child *child);

#endif
