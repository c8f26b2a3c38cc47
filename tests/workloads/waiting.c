/*
 * Spends its time in known ways, and prints the milliseconds of each by its own clock.
 *
 *	waiting parts		works, naps 3,000 times, waits for a lock, and blocks in read
 *	waiting mixed		ten naps and a longer wait, by turns
 *	waiting blinks		twenty of the shortest sleeps and one of 2 ms, by turns
 *	waiting stuck MS	works, beside a thread that never wakes; with 0, both stay
 *	waiting vfork MS	waits uninterruptibly for its child
 *	waiting spin MS		needs so much CPU time
 *	waiting woken COUNT	naps so often, and prints how long it was then on a run queue
 *	waiting ping-pong COUNT	prints the nanoseconds of CPU for a round trip through two pipes
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

/* The empty statement keeps the last call from becoming a jump. */
#define PART(name, ...)                               \
	__attribute__((noinline)) void name(long arg) \
	{                                             \
		__VA_ARGS__;                          \
		__asm__ volatile("" ::: "memory");    \
	}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int there[2], back[2];
static char byte;

static void sleep_us(long us)
{
	nanosleep(&(struct timespec){ us / 1000000, us % 1000000 * 1000 }, NULL);
}

static void pass(int fd, int is_read)
{
	if ((is_read ? read(fd, &byte, 1) : write(fd, &byte, 1)) != 1)
		err(1, "pipe");
}

DEFINE_LOOP(loop, 1)
PART(work, burn(loop, arg *MS))
PART(nap, for (; arg; arg--) sleep_us(200))
PART(blink, for (; arg; arg--) sleep_us(30))
PART(doze, sleep_us(arg * 1000))
PART(wait_for_lock, pthread_mutex_lock(&lock))
PART(block_in_read, pass(there[0], 1))
PART(never_wake, pause())

__attribute__((noinline)) void wait_for_child(long ms)
{
	/* NOLINTBEGIN(clang-analyzer-*): the wait that vfork makes is the point. */
	if (!vfork()) {
		sleep_us(ms * 1000);
		_exit(0);
	}
	/* NOLINTEND(clang-analyzer-*) */
	wait(NULL);
}

static double timed(void (*part)(long), long arg)
{
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	part(arg);
	return (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / MS;
}

static void *keep_waiting(void *unused)
{
	pthread_setname_np(pthread_self(), "other");
	pthread_mutex_lock(&lock);
	pass(back[1], 0);
	pass(there[0], 1);
	sleep_us(700000);
	pthread_mutex_unlock(&lock);
	sleep_us(500000);
	pass(there[1], 0);
	return NULL;
}

static void *stay(void *unused)
{
	pthread_setname_np(pthread_self(), "other");
	never_wake(0);
	return NULL;
}

static void parts(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, keep_waiting, NULL);
	pass(back[0], 1);
	printf("work %f\n", timed(work, 400));
	printf("nap %f\n", timed(nap, 3000));
	pass(there[1], 0);
	printf("wait_for_lock %f\n", timed(wait_for_lock, 0));
	printf("block_in_read %f\n", timed(block_in_read, 0));
}

static void mixed(void)
{
	double nap_ms = 0, doze_ms = 0;

	for (int i = 0; i < 100; i++) {
		nap_ms += timed(nap, 10);
		doze_ms += timed(doze, 12);
	}
	printf("nap %f\ndoze %f\n", nap_ms, doze_ms);
}

static void blinks(void)
{
	double blink_ms = 0, doze_ms = 0;

	prctl(PR_SET_TIMERSLACK, 1);
	for (int i = 0; i < 400; i++) {
		blink_ms += timed(blink, 20);
		doze_ms += timed(doze, 2);
	}
	printf("blink %f\ndoze %f\n", blink_ms, doze_ms);
}

static void stuck(long ms)
{
	pthread_t thread;

	pthread_create(&thread, NULL, stay, NULL);
	if (!ms)
		block_in_read(0);
	printf("all %f\n", timed(work, 50) + timed(doze, ms));
}

static double queued_ms(void)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	char line[128], *queued;

	if (!file || !fgets(line, sizeof(line), file) || !(queued = strchr(line, ' ')))
		err(1, "schedstat");
	fclose(file);
	return strtod(queued, NULL) / MS;
}

static void ping_pong(long count)
{
	int is_child = !fork();
	int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	for (long i = 0; i < count; i++) {
		pass(there[!is_child], is_child);
		pass(back[is_child], !is_child);
	}
	if (is_child)
		return;
	/* The child does the same, and time is lost to no neighbour this way. */
	printf("%f\n", 2 * (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / (double)count);
	wait(NULL);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	long number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

	if (pipe(there) || pipe(back))
		err(1, "pipe");
	if (!strcmp(mode, "parts")) {
		parts();
	} else if (!strcmp(mode, "mixed")) {
		mixed();
	} else if (!strcmp(mode, "blinks")) {
		blinks();
	} else if (!strcmp(mode, "stuck")) {
		stuck(number);
	} else if (!strcmp(mode, "vfork")) {
		printf("wait_for_child %f\n", timed(wait_for_child, number));
	} else if (!strcmp(mode, "spin")) {
		printf("work %f\n", timed(work, number));
	} else if (!strcmp(mode, "woken")) {
		double before_ms = queued_ms(), nap_ms = timed(nap, number);

		printf("nap %f\nqueued %f\n", nap_ms, queued_ms() - before_ms);
	} else if (!strcmp(mode, "ping-pong")) {
		ping_pong(number);
	} else {
		errx(2, "there is no mode '%s'", mode);
	}
	return 0;
}
