/*
 * Three like workers each serve for a twenty-fifth of the time. The second also runs away for five
 * whole seconds of the wall clock, and prints its pid, the first of them and its CPU time in ms.
 */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define SECOND (1000 * MS)

DEFINE_LOOP(serve, 1)
DEFINE_LOOP(run_away, 2)

static void serve_until(int64_t wall_ns)
{
	while (clock_ns(CLOCK_REALTIME) < wall_ns) {
		burn(serve, MS);
		usleep(24000);
	}
}

static void spike(int64_t second)
{
	int64_t spent_ns = 0;

	serve_until(second * SECOND);
	while (clock_ns(CLOCK_REALTIME) < (second + 5) * SECOND)
		spent_ns += burn(run_away, MS);
	printf("%d %lld %lld\n", getpid(), (long long)second, (long long)(spent_ns / MS));
}

int main(void)
{
	int64_t second = clock_ns(CLOCK_REALTIME) / SECOND + 2;

	for (int worker = 0; worker < 3; worker++) {
		if (fork())
			continue;
		if (worker == 1)
			spike(second);
		serve_until((second + 6) * SECOND);
		return 0;
	}
	while (wait(NULL) > 0)
		continue;
	return 0;
}
