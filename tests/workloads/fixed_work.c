/* Does a fixed amount of arithmetic, and prints the nanoseconds that passed meanwhile. */
#include <stdio.h>

#include "burn.h"

int main(void)
{
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t value = 1;

	/* A chain of multiplications, whose speed depends little on what shares the core. */
	for (int i = 0; i < 30000000; i++) {
		value *= value + 3;
		__asm__ volatile("" : "+r"(value));
	}
	printf("%lld\n", (long long)(clock_ns(CLOCK_MONOTONIC) - start_ns));
	return 0;
}
