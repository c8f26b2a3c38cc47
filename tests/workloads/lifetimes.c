/*
 * lifetimes [--stop] MODE: spends its time in hot(), in tasks that a profiler may lose track of.
 * With --stop it stops itself just before the work.
 *
 *	forks	200 children in turn, with no exec, on alternating CPUs
 *	orphan	a thread that runs on after the main thread has exited
 *	renamed	children and their threads that rename themselves
 *	plain	none of these
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static bool stop;
static pthread_t main_thread;

DEFINE_LOOP(hot, 1)

static void move_to_allowed_cpu(int turn)
{
	cpu_set_t cpus;
	int cpu = -1;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	for (int left = turn % CPU_COUNT(&cpus); left >= 0;)
		left -= CPU_ISSET(++cpu, &cpus) ? 1 : 0;
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void short_child(int turn)
{
	move_to_allowed_cpu(turn);
	burn(hot, 50 * MS);
}

static void *renamed_thread(void *unused)
{
	prctl(PR_SET_NAME, "helper");
	burn(hot, 30 * MS);
	return unused;
}

static void renamed_child(int turn)
{
	pthread_t thread;
	char name[32];

	snprintf(name, sizeof(name), "worker %d", turn);
	prctl(PR_SET_NAME, name);
	if (pthread_create(&thread, NULL, renamed_thread, NULL))
		errx(1, "cannot start a thread");
	burn(hot, 30 * MS);
	pthread_join(thread, NULL);
}

static void run_children(int count, void (*child)(int))
{
	for (int turn = 0; turn < count; turn++) {
		pid_t pid = fork();
		int status;

		if (pid == 0) {
			child(turn);
			_exit(0);
		}
		if (pid < 0 || waitpid(pid, &status, 0) < 0 || status)
			errx(1, "a child failed");
	}
}

static void *orphan(void *unused)
{
	pthread_join(main_thread, NULL);
	if (stop)
		raise(SIGSTOP);
	burn(hot, 600 * MS);
	return unused;
}

int main(int argc, char **argv)
{
	const char *mode = argv[argc - 1];
	pthread_t thread;

	stop = argc > 2 && !strcmp(argv[1], "--stop");
	if (!strcmp(mode, "orphan")) {
		main_thread = pthread_self();
		if (pthread_create(&thread, NULL, orphan, NULL))
			errx(1, "cannot start a thread");
		pthread_exit(NULL);
	}
	if (stop)
		raise(SIGSTOP);
	if (!strcmp(mode, "forks"))
		run_children(200, short_child);
	else if (!strcmp(mode, "renamed"))
		run_children(10, renamed_child);
	else if (!strcmp(mode, "plain"))
		burn(hot, 600 * MS);
	else
		errx(2, "usage: lifetimes [--stop] forks|orphan|renamed|plain");
	return 0;
}
