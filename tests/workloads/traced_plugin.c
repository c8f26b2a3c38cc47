/* A library with USDT probes, one of them in its constructor, and one behind a semaphore. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define SEMAPHORE(name)                          \
	volatile unsigned short name##_semaphore \
		__attribute__((section(".probes"), visibility("hidden")))

SEMAPHORE(my_events_run);
SEMAPHORE(life_loaded);

volatile int plugin_state;

__attribute__((noinline)) void plugin_prepare(int state)
{
	plugin_state = state;
}

__attribute__((constructor)) static void on_load(void)
{
	plugin_prepare(7);
	STAP_PROBE(life, loaded);
}

void plugin_run(int turn)
{
	if (my_events_run_semaphore)
		STAP_PROBE4(my_events, run, turn, -5L, "hello", plugin_state);
}
