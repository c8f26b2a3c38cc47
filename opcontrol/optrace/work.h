/* optrace's worker, which reads the target's files, plans, drains the rings and prints. */
#ifndef OPTRACE_WORK_H
#define OPTRACE_WORK_H

#include "daemon/service/worker.h"
#include "libprobe/arm/request.h"
#include "opcontrol/optrace/options.h"

struct optrace_job {
	const struct optrace_options *options;
	const char *command_path; /* or NULL */
	struct op_notifier notifier;
	struct pr_terms terms;
};

/* A worker's whole life. Its `given_fd` is the socket for its requests. */
OP_MUST_CHECK struct op_error *optrace_work(const struct optrace_job *job,
					    const struct opd_worker *worker);

bool optrace_has_stacks(const struct optrace_options *options);
/* For the opener: whether a private file that is not code may be read, going by its name. */
bool optrace_is_source(const void *context, const char *path);

#endif
