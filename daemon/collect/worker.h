/* One thread that runs jobs in the order in which they came. It takes no signals. */
#ifndef OPD_COLLECT_WORKER_H
#define OPD_COLLECT_WORKER_H

#include "libop/base/error.h"

/* The first member of whatever a job needs. `run` frees it. */
struct opd_job {
	void (*run)(struct opd_job *job);
	struct opd_job *prev, *next;
};

struct opd_worker;

OP_MUST_CHECK struct op_error *opd_worker_create(struct opd_worker **ret);
/* Runs what is queued first. */
void opd_worker_destroy(struct opd_worker *worker);

void opd_worker_submit(struct opd_worker *worker, struct opd_job *job);
/* Returns once no more than `limit` jobs are queued or running. */
void opd_worker_wait(struct opd_worker *worker, size_t limit);

#endif
