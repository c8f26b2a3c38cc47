/*
 * relay GATE: starts threads without pause, beside many that sleep, until the file GATE appears.
 * Every thread that is then alive takes a page fault in counted() on each
 * of PAGES pages. Prints how many faults that was.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "burn.h"

#define SLEEPERS 100
#define RUNNERS 8
#define PAGES 4

static const char *gate;
static pthread_barrier_t opening;
static pthread_attr_t detached;
static atomic_int running = RUNNERS + SLEEPERS;

__attribute__((noinline)) void counted(volatile char *page)
{
	*page = 1;
}

static void *fault(void)
{
	size_t page_size = sysconf(_SC_PAGESIZE);
	char *memory = map(NULL, PAGES * page_size, READ_WRITE, MAP_PRIVATE, -1);

	for (int page = 0; page < PAGES; page++)
		counted(memory + page * page_size);
	running--;
	return NULL;
}

static void start(void *(*function)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, &detached, function, NULL))
		errx(1, "cannot start a thread");
}

static void *sleeper(void *unused)
{
	(void)unused;
	pthread_barrier_wait(&opening);
	return fault();
}

/* Each hands on to the next, so whoever attaches meets threads that it has not listed. */
static void *runner(void *unused)
{
	(void)unused;
	if (!access(gate, F_OK))
		return fault();
	usleep(20000);
	start(runner);
	return NULL;
}

int main(int argc, char **argv)
{
	char page = 0;

	if (argc != 2)
		errx(2, "usage: relay GATE");
	gate = argv[1];
	counted(&page);
	pthread_barrier_init(&opening, NULL, SLEEPERS + 1);
	pthread_attr_init(&detached);
	pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&detached, 1 << 18);
	for (int i = 0; i < RUNNERS + SLEEPERS; i++) {
		start(i < RUNNERS ? runner : sleeper);
		usleep(i < RUNNERS ? 2500 : 0);
	}
	puts("ready");
	fflush(stdout);
	while (access(gate, F_OK))
		usleep(10000);
	pthread_barrier_wait(&opening);
	while (running)
		usleep(1000);
	printf("%d\n", PAGES * (RUNNERS + SLEEPERS));
	return 0;
}
