/*
 * fault_rates: takes page faults in two functions for about as long each, but in `often` twenty
 * times as many as in `seldom`. Prints the percentage that `often` took.
 */
#include <stdio.h>
#include <unistd.h>

#include "burn.h"

#define TURNS 2
#define SPELL_NS (150 * MS)
#define PAGES 256
#define SPARSENESS 20

__attribute__((noinline)) void often(volatile char *page)
{
	*page = 1;
}

__attribute__((noinline)) void seldom(volatile char *page)
{
	*page = 2;
}

/* Returns the number of faults. After each it waits `rest` times as long as that took. */
static long spell(void (*touch)(volatile char *), int rest)
{
	size_t page_size = sysconf(_SC_PAGESIZE);
	char *memory = map(NULL, PAGES * page_size, READ_WRITE, MAP_PRIVATE, -1);
	long count = 0;

	for (int64_t now = clock_ns(CLOCK_THREAD_CPUTIME_ID), end = now + SPELL_NS; now < end;
	     count++) {
		if (count % PAGES == 0)
			madvise(memory, PAGES * page_size, MADV_DONTNEED);
		touch(memory + count % PAGES * page_size);

		int64_t took = clock_ns(CLOCK_THREAD_CPUTIME_ID) - now;

		for (int64_t until = now + (rest + 1) * took; now < until;)
			now = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	}
	return count;
}

int main(void)
{
	long many = 0, few = 0;

	for (int turn = 0; turn < TURNS; turn++) {
		many += spell(often, 0);
		few += spell(seldom, SPARSENESS);
	}
	printf("%.2f\n", 100.0 * (double)many / (double)(many + few));
	return 0;
}
