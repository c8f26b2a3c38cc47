/*
 * three_to_one MILLIONS: goes round one loop that many million times in one_part, and three times
 * as often in three_parts. So every event that the loop causes is shared 3:1.
 */
#include <stdlib.h>

#include "burn.h"

/* Aligned alike, so that both run at one speed. */
__attribute__((aligned(64))) DEFINE_LOOP(three_parts, 3) __attribute__((aligned(64)))
DEFINE_LOOP(one_part, 1)

	int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: three_to_one MILLIONS");
	uint64_t millions = strtoull(argv[1], NULL, 10);
	/* Taking turns evens out changes in the machine's speed. */
	uint64_t turns = millions < 100 ? 4 : 40, count = millions * 1000000 / turns;

	while (turns--) {
		three_parts(3 * count);
		one_part(count);
	}
	return 0;
}
