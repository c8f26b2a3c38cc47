/* one_of_three FUNCTION MS: spends that much CPU time in the one function, which lies apart. */
#include <stdlib.h>

#include "burn.h"

__attribute__((aligned(256))) DEFINE_LOOP(first, 1) __attribute__((aligned(256)))
DEFINE_LOOP(second, 2) __attribute__((aligned(256))) DEFINE_LOOP(third, 3)

	int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "give a function and milliseconds");
	if (!strcmp(argv[1], "first"))
		burn(first, strtol(argv[2], NULL, 10) * MS);
	else
		burn(strcmp(argv[1], "second") ? third : second, strtol(argv[2], NULL, 10) * MS);
	return 0;
}
