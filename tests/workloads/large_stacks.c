/*
 * large_stacks MODE MILLISECONDS: spends that much CPU time under a stack that the kernel's own
 * copy cannot hold.
 *
 *   hole    under an array of 1 MB, of which only the start has been touched
 *   holes   under ten arrays of 20 KB, each the same
 *   tall    under 200 KB that is all in use
 *   huge    under 400 KB of that
 *   thread  as tall, in a second thread
 *   signal  in a signal's handler, which has a stack of its own
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEEP __attribute__((noinline, used))
#define USE(array) __asm__ volatile("" : : "r"(array) : "memory")

static long milliseconds;

KEEP void hot(void)
{
	struct timespec used = { 0 };

	while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds) {
		for (int i = 0; i < 1000000; i++)
			__asm__ volatile("");
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	}
}

KEEP void hole(void)
{
	char array[1000 * 1000];

	hot();
	USE(array);
}

KEEP void holes(int levels)
{
	char array[20 * 1000];

	if (levels > 1)
		holes(levels - 1);
	else
		hot();
	USE(array);
}

KEEP void tall(int levels)
{
	char array[20 * 1000];

	memset(array, levels, sizeof(array));
	if (levels > 1)
		tall(levels - 1);
	else
		hot();
	USE(array);
}

KEEP void *second(void *unused)
{
	tall(10);
	USE(unused);
	return NULL;
}

KEEP void handler(int number)
{
	hot();
	USE(number);
}

KEEP void signals(void)
{
	stack_t own = { .ss_sp = malloc(100 * 1000), .ss_size = 100 * 1000 };

	sigaltstack(&own, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
	free(own.ss_sp);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 3)
		return 2;
	milliseconds = atol(argv[2]);
	if (!strcmp(argv[1], "hole"))
		hole();
	else if (!strcmp(argv[1], "holes"))
		holes(10);
	else if (!strcmp(argv[1], "signal"))
		signals();
	else if (!strcmp(argv[1], "thread"))
		return pthread_create(&thread, NULL, second, NULL) || pthread_join(thread, NULL);
	else
		tall(strcmp(argv[1], "huge") ? 10 : 20);
	USE(argv);
	return 0;
}
