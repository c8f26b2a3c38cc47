/*
 * three_to_one MILLIONS: goes round one loop that many million times in one_part, and three times
 * as often in three_parts. So every event that the loop causes is shared 3:1.
 */
#include <stdlib.h>

#include "burn.h"

/* Taking turns evens out changes in the machine's speed. */
#define TURNS 4

/* Aligned alike, so that both run at one speed. */
__attribute__((aligned(64))) DEFINE_LOOP(three_parts, 3) __attribute__((aligned(64)))
DEFINE_LOOP(one_part, 1)

	int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: three_to_one MILLIONS");
	uint64_t count = strtoull(argv[1], NULL, 10) * 1000000 / TURNS;

	for (int turn = 0; turn < TURNS; turn++) {
		three_parts(3 * count);
		one_part(count);
	}
	return 0;
}
