/* Starting threads, and sharing one piece of work among a few that end with it. */
#ifndef OP_BASE_PARALLEL_H
#define OP_BASE_PARALLEL_H

#include <pthread.h>
#include <stddef.h>

#define OP_MAX_SHARES 4

/* How many shares can run at once on this process's CPUs: from 1 to OP_MAX_SHARES. */
size_t op_parallel_width(void);

/*
 * Calls `run` once for each share below `count`, which is at most OP_MAX_SHARES, and returns when
 * all have ended. Share 0 runs on the calling thread. So does any that can get no thread, after it;
 * hence no share may wait for another.
 */
void op_parallel_run(size_t count, void (*run)(void *context, size_t share), void *context);
/* The same for two different jobs, such as the stages of a pipeline. */
void op_parallel_pair(void (*first)(void *context), void (*second)(void *context), void *context);

/* As pthread_create(), but the thread has every signal blocked: those are for the first thread. */
int op_thread_start(pthread_t *ret, const pthread_attr_t *attributes, void *(*run)(void *context),
		    void *context);

#endif
