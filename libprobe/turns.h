/*
 * Tells the calls of a function from the turns of a loop that begins at its first instruction.
 * Each jump back to the entry has a site, and so has the instruction after a conditional one:
 *
 *	entry:	mov (%rdi),%rdi		ARRIVES	a call, unless there is a mark, which it removes
 *		test %rdi,%rdi
 *		jne entry		JUMPS	sets a mark
 *		ret			STAYS	removes the mark, as the jump was not taken
 *
 * So a mark lasts for one instruction, and no exception can leave it behind. It belongs to a stack
 * pointer, since a signal handler may call the same function in that moment.
 */
#ifndef PR_TURNS_H
#define PR_TURNS_H

#include "libprobe/calls.h"

/* Starts zeroed. */
struct pr_turns {
	struct pr_mark *marks;
};

void pr_turns_deinit(struct pr_turns *turns);

/* Takes each step that has the role PR_CALL_LOOPS, in time order. Returns whether it is a call. */
bool pr_turns_follow(struct pr_turns *turns, struct pr_call_step step,
		     const struct pr_value *slots);

#endif
