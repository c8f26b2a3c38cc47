/* annotated ROUNDS: a hot loop, an inlined function and calls, on lines that tests count on. */
#include <stdlib.h>

unsigned long total;

static inline __attribute__((always_inline)) unsigned long mix(unsigned long x)
{
	return x * 2654435761UL + (x >> 7); /* inlined */
}

__attribute__((noinline)) unsigned long hot(unsigned long rounds)
{
	unsigned long x = 1;

	while (rounds--) /* loop */
		x = mix(x);
	return x;
}

__attribute__((noinline)) void cold(unsigned long rounds)
{
	total += hot(rounds); /* call */
}

int main(int argc, char **argv)
{
	cold(strtoul(argv[argc - 1], NULL, 10));
	return total == 1;
}
