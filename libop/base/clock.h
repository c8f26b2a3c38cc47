/* Time is nanoseconds in 64 bits: `time_ns` on the monotonic clock, `wall_ns` since 1970. */
#ifndef OP_BASE_CLOCK_H
#define OP_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define OP_MILLISECOND UINT64_C(1000000)
#define OP_SECOND (1000 * OP_MILLISECOND)
#define OP_MINUTE (60 * OP_SECOND)
#define OP_HOUR (60 * OP_MINUTE)
#define OP_DAY (24 * OP_HOUR)

static inline uint64_t op_timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * OP_SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec op_timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / OP_SECOND), (long)(ns % OP_SECOND) };
}

static inline uint64_t op_clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return op_timespec_ns(now);
}

/* A signal's handler cuts it short. */
static inline void op_sleep_ns(uint64_t duration_ns)
{
	struct timespec duration = op_timespec_of(duration_ns);

	nanosleep(&duration, NULL);
}

#endif
