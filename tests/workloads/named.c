/*
 * named [hot|library|stub|clock [MILLISECONDS]]: spends its time in one place whose name is known.
 * With -DLIBRARY this is that library, and with -DWITH_LIBRARY the program calls it. -DHOT=NAME
 * makes another build.
 */
#include <stdlib.h>

#include "burn.h"

#ifndef HOT
#define HOT hot
#endif

void library_loop(uint64_t count);
void empty(void);

static inline __attribute__((always_inline)) unsigned mix(unsigned value)
{
	__asm__ volatile(".rept 16; nop; .endr" : "+r"(value)); /* the hot line */
	return value;
}

#ifdef LIBRARY
void library_loop(uint64_t count)
{
	for (unsigned i = (unsigned)count; i; i--)
		mix(i);
}

void empty(void)
{
}
#else
static __attribute__((noinline)) void HOT(uint64_t count)
{
	for (unsigned i = (unsigned)count; i; i--)
		mix(i); /* the call */
}

static void read_clock(uint64_t count)
{
	for (count /= 100; count; count--)
		clock_ns(CLOCK_MONOTONIC);
}

#ifdef WITH_LIBRARY
static void call_empty(uint64_t count)
{
	for (; count; count--)
		empty();
}
#endif

int main(int argc, char **argv)
{
	const char *where = argc > 1 ? argv[1] : "hot";
	volatile loop_fn loop = strcmp(where, "clock") ? HOT : read_clock;

#ifdef WITH_LIBRARY
	if (!strcmp(where, "library"))
		loop = library_loop;
	else if (!strcmp(where, "stub"))
		loop = call_empty;
#endif
	burn(loop, (argc > 2 ? strtol(argv[2], NULL, 10) : 100) * MS);
	return 0;
}
#endif
