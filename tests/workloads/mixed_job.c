/*
 * mixed_job threads|processes|PROGRAM: one long task, and many that each run for less than a period
 * at 999 Hz. Prints the percentage of the job's CPU time that long_work() took, and that time in
 * ms.
 */
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum { ROUNDS = 20, TASKS_A_ROUND = 60 };

DEFINE_LOOP(long_work, 1)
DEFINE_LOOP(short_work, 2)

static void *short_task(void *unused)
{
	int64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + MS * 3 / 10;

	do
		short_work(100000);
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns);
	return unused;
}

static void run_short_task(const char *kind)
{
	pthread_t thread;
	int status;

	if (!strcmp(kind, "threads")) {
		if (pthread_create(&thread, NULL, short_task, NULL) || pthread_join(thread, NULL))
			errx(1, "cannot run a thread");
		return;
	}
	if (!fork()) {
		if (!strcmp(kind, "processes"))
			_exit(short_task(NULL) != NULL);
		execl(kind, kind, NULL);
		_exit(1);
	}
	if (wait(&status) < 0 || status)
		errx(1, "cannot run %s", kind);
}

static double used_ms(int who)
{
	struct rusage usage;

	getrusage(who, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e3 +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e3;
}

int main(int argc, char **argv)
{
	int64_t long_ns = 0;

	if (argc < 2)
		return short_task(NULL) != NULL;
	for (int round = 0; round < ROUNDS; round++) {
		long_ns += burn(long_work, 10 * MS);
		for (int task = 0; task < TASKS_A_ROUND; task++)
			run_short_task(argv[1]);
	}

	double all_ms = used_ms(RUSAGE_SELF) + used_ms(RUSAGE_CHILDREN);

	printf("%.2f %.0f\n", 100 * (double)long_ns / MS / all_ms, all_ms);
	return 0;
}
