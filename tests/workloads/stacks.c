/*
 * stacks MODE MILLISECONDS: spends that much CPU time under stacks that are hard to unwind. Every
 * sample of it that is not in start-up or exit has main among its callers.
 *
 *   mixed      qsort's callback, a signal handler, the vDSO, 60 levels, a call that never returns
 *   deep       200 frames of 1 KB
 *   wide       one frame of 128 KB
 *   generated  a frameless loop, and a frame that calls back, both in anonymous memory
 */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define KEEP __attribute__((noinline, used))
/* After a call, so that it is no tail call. */
#define STAY() __asm__ volatile("" ::: "memory")

static long budget_ms;

static int has_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000 < budget_ms;
}

KEEP void hot(long turns)
{
	for (long i = 0; i < turns; i++)
		STAY();
}

KEEP int compare(const void *a, const void *b)
{
	hot(20);
	return *(const int *)a - *(const int *)b;
}

KEEP void sorts(void)
{
	static int numbers[2000];

	for (int i = 0; i < 2000; i++)
		numbers[i] = i * 7919 % 2003;
	qsort(numbers, 2000, sizeof(*numbers), compare);
	STAY();
}

KEEP void handler(int signal_number)
{
	hot(100000L * signal_number);
	STAY();
}

KEEP void signals(void)
{
	raise(SIGUSR1);
	STAY();
}

KEEP void reads_clock(void)
{
	struct timespec now;

	for (int i = 0; i < 20000; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

KEEP void recurses(int levels)
{
	if (levels)
		recurses(levels - 1);
	else
		hot(1000000);
	STAY();
}

KEEP __attribute__((noreturn)) void never_returns(void)
{
	while (has_time()) {
		sorts();
		signals();
		reads_clock();
		recurses(59);
	}
	exit(0);
}

/* Its return address lies past its end. */
KEEP void ends_in_a_call(void)
{
	never_returns();
}

KEEP void deep(int levels)
{
	char frame[1024];

	memset(frame, levels, sizeof(frame));
	if (levels)
		deep(levels - 1);
	else
		hot(5000000);
	__asm__ volatile("" : : "r"(frame) : "memory");
}

KEEP void wide(void)
{
	char frame[128 * 1024];

	memset(frame, 1, sizeof(frame));
	hot(5000000);
	__asm__ volatile("" : : "r"(frame) : "memory");
}

#ifdef __aarch64__
static const uint32_t loop_code[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
static const uint32_t call_code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0 };
#else
static const uint8_t loop_code[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
static const uint8_t call_code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3 };
#endif

KEEP void enters_generated_code(void)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, loop_code, sizeof(loop_code));
	memcpy(page + 64, call_code, sizeof(call_code));
	__builtin___clear_cache(page, page + 128);
	while (has_time()) {
		((void (*)(long))page)(1000000);
		((void (*)(long, void (*)(long)))(page + 64))(1000000, hot);
	}
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	budget_ms = strtol(argv[2], NULL, 10);
	signal(SIGUSR1, handler);
	if (!strcmp(argv[1], "mixed"))
		ends_in_a_call();
	if (!strcmp(argv[1], "generated"))
		enters_generated_code();
	while (has_time()) {
		if (!strcmp(argv[1], "deep"))
			deep(199);
		else
			wide();
	}
	return 0;
}
