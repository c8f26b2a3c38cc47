/*
 * one_of_three FUNCTION MS...: spends that much CPU time in the one function, which lies apart. In
 * place of a function, "await FILE" reads a byte from that file.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

__attribute__((aligned(256))) DEFINE_LOOP(first, 1) __attribute__((aligned(256)))
DEFINE_LOOP(second, 2) __attribute__((aligned(256))) DEFINE_LOOP(third, 3)

	int main(int argc, char **argv)
{
	if (argc < 3 || argc % 2 == 0)
		errx(2, "give functions and milliseconds");
	for (char **step = argv + 1; *step; step += 2) {
		int64_t span_ns = strtol(step[1], NULL, 10) * MS;

		if (!strcmp(*step, "first"))
			burn(first, span_ns);
		else if (strcmp(*step, "await") != 0)
			burn(strcmp(*step, "second") ? third : second, span_ns);
		else if (read(open(step[1], O_RDONLY), &(char){ 0 }, 1) != 1)
			err(1, "%s", step[1]);
	}
	return 0;
}
