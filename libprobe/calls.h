/*
 * The calls in progress of functions that make tail calls. If f ends in `jmp g`, then f returns by
 * g's return instruction, and so does every plain call of g. The kernel's uretprobes tell the two
 * apart by replacing f's return address, which no C++ exception can pass. Here nothing is changed:
 * a site at f's entry notes the stack pointer and the return address, and a return instruction
 * ends f's call only if it finds both the same.
 *
 * A call that an exception has left stays noted until another is made at the same depth.
 */
#ifndef PR_CALLS_H
#define PR_CALLS_H

#include "libprobe/plan/plan.h"

/* Starts zeroed. */
struct pr_calls {
	struct pr_call *open;
};

void pr_calls_deinit(struct pr_calls *calls);

/* Takes a record of such a site, with its values, and returns whether it ends a call. */
bool pr_calls_match(struct pr_calls *calls, const struct pr_site *site, uint32_t channel,
		    int32_t tid, const struct pr_value *slots);

#endif
