#include "daemon/collect/worker.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <utlist.h>

struct opd_worker {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct opd_job *queue;
	size_t unfinished;
	bool stopping;
};

static void *work(void *argument)
{
	struct opd_worker *worker = argument;

	pthread_mutex_lock(&worker->lock);
	while (worker->queue || !worker->stopping) {
		struct opd_job *job = worker->queue;

		if (!job) {
			pthread_cond_wait(&worker->changed, &worker->lock);
			continue;
		}
		DL_DELETE(worker->queue, job);
		pthread_mutex_unlock(&worker->lock);
		job->run(job);
		pthread_mutex_lock(&worker->lock);
		worker->unfinished--;
		pthread_cond_broadcast(&worker->changed);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

struct op_error *opd_worker_create(struct opd_worker **ret)
{
	OP_AUTO_FREE struct opd_worker *worker = op_new(struct opd_worker);
	sigset_t all, before;

	*worker = (struct opd_worker){ .lock = PTHREAD_MUTEX_INITIALIZER,
				       .changed = PTHREAD_COND_INITIALIZER };
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);

	int failure = pthread_create(&worker->thread, NULL, work, worker);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = failure;
	if (failure)
		return op_error_errno("cannot start a thread to write the samples");
	*ret = op_steal(worker);
	return NULL;
}

void opd_worker_destroy(struct opd_worker *worker)
{
	if (!worker)
		return;
	pthread_mutex_lock(&worker->lock);
	worker->stopping = true;
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	pthread_join(worker->thread, NULL);
	free(worker);
}

void opd_worker_submit(struct opd_worker *worker, struct opd_job *job)
{
	pthread_mutex_lock(&worker->lock);
	DL_APPEND(worker->queue, job);
	worker->unfinished++;
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
}

void opd_worker_wait(struct opd_worker *worker, size_t limit)
{
	pthread_mutex_lock(&worker->lock);
	while (worker->unfinished > limit)
		pthread_cond_wait(&worker->changed, &worker->lock);
	pthread_mutex_unlock(&worker->lock);
}
