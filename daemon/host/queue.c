#include "daemon/host/queue.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <utlist.h>

#include "libop/base/parallel.h"

struct opd_queue {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct opd_job *jobs;
	size_t unfinished;
	bool stopping;
};

static void *work(void *argument)
{
	struct opd_queue *queue = argument;

	opd_yield_to_rings();
	pthread_mutex_lock(&queue->lock);
	while (queue->jobs || !queue->stopping) {
		struct opd_job *job = queue->jobs;

		if (!job) {
			pthread_cond_wait(&queue->changed, &queue->lock);
			continue;
		}
		DL_DELETE(queue->jobs, job);
		pthread_mutex_unlock(&queue->lock);
		job->run(job);
		pthread_mutex_lock(&queue->lock);
		queue->unfinished--;
		pthread_cond_broadcast(&queue->changed);
	}
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

struct op_error *opd_queue_create(struct opd_queue **ret)
{
	OP_AUTO_FREE struct opd_queue *queue = op_new(struct opd_queue);

	*queue = (struct opd_queue){ .lock = PTHREAD_MUTEX_INITIALIZER,
				     .changed = PTHREAD_COND_INITIALIZER };

	int failure = op_thread_start(&queue->thread, NULL, work, queue);

	errno = failure;
	if (failure)
		return op_error_errno("cannot start a thread to write the samples");
	*ret = op_steal(queue);
	return NULL;
}

void opd_queue_destroy(struct opd_queue *queue)
{
	if (!queue)
		return;
	pthread_mutex_lock(&queue->lock);
	queue->stopping = true;
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	pthread_join(queue->thread, NULL);
	free(queue);
}

void opd_queue_submit(struct opd_queue *queue, struct opd_job *job)
{
	pthread_mutex_lock(&queue->lock);
	DL_APPEND(queue->jobs, job);
	queue->unfinished++;
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

void opd_queue_wait(struct opd_queue *queue, size_t limit)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->unfinished > limit)
		pthread_cond_wait(&queue->changed, &queue->lock);
	pthread_mutex_unlock(&queue->lock);
}

void opd_favour_rings(void)
{
	enum { DRAINING_NICENESS = -10 };

	if (getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, DRAINING_NICENESS);
}

void opd_yield_to_rings(void)
{
	if (getpriority(PRIO_PROCESS, 0) < 0)
		setpriority(PRIO_PROCESS, 0, 0);
}
