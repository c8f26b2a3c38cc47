/*
 * The requests that need the disk. They run on the recorder's thread, behind the flushes that came
 * before them, and are answered from there, so the daemon's loop does not wait.
 */
#ifndef OPD_SERVICE_JOBS_H
#define OPD_SERVICE_JOBS_H

#include <stdatomic.h>

#include "daemon/recorder.h"
#include "libop/control/message.h"

/* Outlives the recorder. */
struct opd_jobs {
	atomic_uint waiting;
	struct op_notifier notifier;
};

bool opd_jobs_are_full(const struct opd_jobs *jobs);
/* A stop, dump, reset or save, for which the caller has queued a flush. Takes `client_fd`. */
void opd_jobs_submit(struct opd_jobs *jobs, struct opd_recorder *recorder,
		     const struct op_request *request, int client_fd);

#endif
