/*
 * pressure MODE COUNT: makes COUNT of something that a profiler must keep state for.
 *
 *	execs		processes that fork, exec and exit, 1,000 a second if the machine can
 *	threads		threads that are all alive at once
 *	mappings	executable mappings that all exist at once
 *	churn		executable regions that are mapped, run and unmapped, each at a new address
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

/* About a tenth of a millisecond. */
#define BRIEFLY 200000

DEFINE_LOOP(hot, 1)

static void execs(long count, char *self)
{
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	int status = 0;

	for (long i = 0; i < count; i++) {
		int64_t early_ns = start_ns + i * MS - clock_ns(CLOCK_MONOTONIC);

		if (early_ns > 0)
			usleep((useconds_t)(early_ns / 1000));
		pid_t pid = fork();

		if (pid == 0) {
			execl(self, self, "brief", "0", NULL);
			_exit(127);
		}
		/* Two at a time, so that they run on two CPUs. */
		if (pid < 0 || (i > 0 && wait(&status) < 0) || status)
			errx(1, "a child failed");
	}
	wait(NULL);
}

static void *thread_main(void *barrier)
{
	hot(BRIEFLY);
	pthread_barrier_wait(barrier);
	return NULL;
}

static void threads(long count)
{
	pthread_t *ids = calloc((size_t)count, sizeof(*ids));
	pthread_barrier_t barrier;
	pthread_attr_t attributes;

	pthread_barrier_init(&barrier, NULL, (unsigned)count);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 * 1024);
	for (long i = 0; i < count; i++) {
		if (pthread_create(&ids[i], &attributes, thread_main, &barrier))
			errx(1, "cannot start thread %ld", i);
	}
	for (long i = 0; i < count; i++)
		pthread_join(ids[i], NULL);
}

/* Neighbours differ in protection, so the kernel cannot merge them. */
static void mappings(long count)
{
	size_t page = (size_t)getpagesize();
	char *start = map(NULL, (size_t)count * page, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE, -1);

	for (long i = 0; i < count; i++) {
		map(start + (size_t)i * page, page, i % 2 ? PROT_READ | PROT_EXEC : READ_WRITE_RUN,
		    MAP_PRIVATE | MAP_FIXED, -1);
		hot(BRIEFLY / 20);
	}
	for (long i = 0; i < count; i += 20)
		write_loop(start + (size_t)i * page)(BRIEFLY);
}

static void churn(long count)
{
	size_t page = (size_t)getpagesize();
	char *start =
		map(NULL, (size_t)count * 2 * page, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE, -1);

	for (long i = 0; i < count; i++) {
		char *region = start + (size_t)i * 2 * page;

		write_loop(map(region, page, READ_WRITE_RUN, MAP_PRIVATE | MAP_FIXED, -1))(BRIEFLY);
		munmap(region, 2 * page);
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc == 3 ? argv[1] : "";
	long count = strtol(argv[argc - 1], NULL, 10);

	if (!strcmp(mode, "brief"))
		hot(BRIEFLY);
	else if (!strcmp(mode, "execs"))
		execs(count, argv[0]);
	else if (!strcmp(mode, "threads"))
		threads(count);
	else if (!strcmp(mode, "mappings"))
		mappings(count);
	else if (!strcmp(mode, "churn"))
		churn(count);
	else
		errx(2, "usage: pressure execs|threads|mappings|churn COUNT");
	return 0;
}
