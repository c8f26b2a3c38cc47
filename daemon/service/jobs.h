/*
 * The requests that need the disk. They run on the recorder's thread, behind a flush, and are
 * answered from there, so the daemon's loop does not wait. Those that arrive meanwhile share the
 * next flush: a crowd of dumps must not fill the recorder's queue, which would cost samples.
 */
#ifndef OPD_SERVICE_JOBS_H
#define OPD_SERVICE_JOBS_H

#include "daemon/source/perf/sampler.h"
#include "libop/control/message.h"

struct opd_jobs;

OP_MUST_CHECK struct op_error *opd_jobs_create(struct opd_sampler *sampler,
					       struct opd_recorder *recorder,
					       struct op_notifier notifier, struct opd_jobs **ret);
/* After the recorder, whose thread uses it. */
void opd_jobs_destroy(struct opd_jobs *jobs);
OP_DEFINE_AUTO(opd_jobs)

/* A stop, dump, reset or save. Takes `client_fd`. */
void opd_jobs_add(struct opd_jobs *jobs, const struct op_request *request, int client_fd);

/* Readable when opd_jobs_work() has something to do. */
int opd_jobs_fd(const struct opd_jobs *jobs);
void opd_jobs_work(struct opd_jobs *jobs);
/* Hands the recorder all that wait, without regard to those that it has. For the daemon's end. */
void opd_jobs_submit(struct opd_jobs *jobs);

#endif
