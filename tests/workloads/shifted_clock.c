/* Preloaded, it sets one program's wall clock ahead by $CLOCK_SHIFT_MS. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *ret)
{
	const char *shift_ms = getenv("CLOCK_SHIFT_MS");
	int result = (int)syscall(SYS_clock_gettime, clock, ret);

	if (!result && clock == CLOCK_REALTIME && shift_ms) {
		long long ns = ret->tv_nsec + strtoll(shift_ms, NULL, 10) * 1000000;

		ret->tv_sec += ns / 1000000000;
		ret->tv_nsec = ns % 1000000000;
	}
	return result;
}
