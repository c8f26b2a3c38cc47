#include "libpp/query/waits.h"

const char *const pp_idle_names[] = { "auto", "show", "hide", NULL };

const char *pp_state_name(enum pp_state state)
{
	static const char *const names[] = { "running", "asleep", "uninterruptible", "runnable" };

	return names[state];
}

const char *pp_state_description(enum pp_state state)
{
	return state == PP_ON_CPU   ? "on a CPU" :
	       state == PP_RUNNABLE ? "waiting for a CPU" :
				      pp_state_name(state);
}
