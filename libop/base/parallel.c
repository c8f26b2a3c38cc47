#include "libop/base/parallel.h"

#include <sched.h>
#include <signal.h>
#include <stdbool.h>

#include "libop/base/vec.h"

/* The demangler and the walk of inlined calls recurse. */
#define STACK_SIZE (16 << 20)

struct share {
	void (*run)(void *context, size_t share);
	void *context;
	size_t number;
	pthread_t thread;
	bool has_thread;
};

size_t op_parallel_width(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		return OP_MAX_SHARES;
	return OP_MIN((size_t)CPU_COUNT(&cpus), OP_MAX_SHARES);
}

static void *run_share(void *context)
{
	const struct share *share = context;

	share->run(share->context, share->number);
	return NULL;
}

void op_parallel_run(size_t count, void (*run)(void *context, size_t share), void *context)
{
	struct share shares[OP_MAX_SHARES];
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	for (size_t i = 0; i < count; i++) {
		shares[i] = (struct share){ run, context, i };
		shares[i].has_thread =
			i && !pthread_create(&shares[i].thread, &attributes, run_share, &shares[i]);
	}
	pthread_attr_destroy(&attributes);
	for (size_t i = 0; i < count; i++)
		if (shares[i].has_thread)
			pthread_join(shares[i].thread, NULL);
		else
			run_share(&shares[i]);
}

struct pair {
	void (*jobs[2])(void *context);
	void *context;
};

static void run_job(void *context, size_t share)
{
	const struct pair *pair = context;

	pair->jobs[share](pair->context);
}

void op_parallel_pair(void (*first)(void *context), void (*second)(void *context), void *context)
{
	if (op_parallel_width() > 1) {
		op_parallel_run(2, run_job, &(struct pair){ { first, second }, context });
		return;
	}
	first(context);
	second(context);
}

int op_thread_start(pthread_t *ret, const pthread_attr_t *attributes, void *(*run)(void *context),
		    void *context)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int failure = pthread_create(ret, attributes, run, context);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return failure;
}
