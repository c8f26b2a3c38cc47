/* Functions whose loops begin at their first instruction. Each is called 10 times. */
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
		left = TURNS;
		loops_over(&left);
	}
	return EXIT_SUCCESS;
}
