/* One thread that runs jobs in the order in which they came. It takes no signals. */
#ifndef OPD_HOST_QUEUE_H
#define OPD_HOST_QUEUE_H

#include "libop/base/error.h"

/* The first member of whatever a job needs. `run` frees it. */
struct opd_job {
	void (*run)(struct opd_job *job);
	struct opd_job *prev, *next;
};

struct opd_queue;

OP_MUST_CHECK struct op_error *opd_queue_create(struct opd_queue **ret);
/* Runs what is queued first. */
void opd_queue_destroy(struct opd_queue *queue);

void opd_queue_submit(struct opd_queue *queue, struct opd_job *job);
/* Returns once no more than `limit` jobs are queued or running. */
void opd_queue_wait(struct opd_queue *queue, size_t limit);

/*
 * On a busy machine the rings fill while the worker, or its opener, waits for a CPU. So a recorder
 * asks for priority before it starts them, unless its user has chosen a niceness.
 */
void opd_favour_rings(void);
/* For a new thread: gives up any priority that it has from the thread which drains the rings. */
void opd_yield_to_rings(void);

#endif
