/* Functions whose loops begin at their first instruction, and a few that only seem so. */
#include <stdlib.h>

#define OPAQUE __attribute__((noipa))
#define INLINED static inline __attribute__((always_inline))

enum { CALLS = 10, TURNS = 7 };

static volatile int left;

OPAQUE void drain(volatile int *count)
{
	while (--*count)
		continue;
}

/* Its last instruction is also reached from before the jump back. */
OPAQUE void drain_to(volatile int *count, int floor)
{
	while (--*count != floor && *count)
		continue;
}

OPAQUE void nothing(void)
{
}

OPAQUE void drain_then(volatile int *count, void (*next)(void))
{
	while (--*count)
		continue;
	next();
}

/* A tail call is a call. */
OPAQUE void hand_over(volatile int *count)
{
	drain(count);
}

INLINED void drain_inline(volatile int *count)
{
	while (--*count)
		continue;
}

OPAQUE void holds_loop(volatile int *count)
{
	*count = TURNS;
	drain_inline(count);
}

INLINED int take(volatile int *count)
{
	return --*count;
}

/* Here the loop is the caller's, so each turn is a call of take(). */
OPAQUE void loops_over(volatile int *count)
{
	while (take(count))
		continue;
}

INLINED int try_take(volatile int *count)
{
	if (--*count)
		return 0;
	left = 0;
	return 1;
}

/* So it is here, although no instruction of the loop is the caller's. */
OPAQUE void retries(volatile int *count)
{
	*count = TURNS;
	while (!try_take(count))
		continue;
}

int main(void)
{
	for (int i = 0; i < CALLS; i++) {
		left = TURNS;
		(i % 2 ? drain : hand_over)(&left);
		left = TURNS;
		drain_to(&left, i % 2 ? 3 : -1);
		left = TURNS;
		drain_then(&left, nothing);
		holds_loop(&left);
		retries(&left);
		left = TURNS;
		loops_over(&left);
	}
	return EXIT_SUCCESS;
}
