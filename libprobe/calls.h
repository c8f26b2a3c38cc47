/*
 * Pairs the entries of functions with their returns. The kernel's uretprobes do that by replacing
 * the return address, which no C++ exception can pass and which crashes Go. Here nothing is
 * changed. A call is known by its function, its process and its frame: the stack pointer at the
 * entry, which is the same again at the return. So threads, recursion and coroutines need no
 * further thought.
 *
 * If f ends in `jmp g`, then f returns by g's return instruction, and so does every plain call of
 * g. And a call that an exception or longjmp has left gives no sign, so that the next entry in its
 * frame looks like a loop back to the entry. Probes on the jumps tell these apart. A call is in
 * one of three states, and the roles of a site (find/code.h) act on it in this order:
 *
 *	STAYS		The jump was not taken, so it is running.
 *	BEGINS, ARRIVES	If it is jumping, it runs on. Otherwise it is over, and was never seen to
 *			return. At the function's own entry, a new one then begins.
 *	JUMPS, LEAVES	It is jumping; it has left.
 *	ENDS		It has returned.
 *	LANDS		It has returned, if it had left and this is its return address.
 *
 * For example, f jumps to g, which throws. Its caller catches that, and then calls g itself, in the
 * same frame. At g's entry f's call is running, not jumping, so it is over, and g's return ends
 * nothing.
 *
 * A return probe needs no times, and does with fewer sites: f's entry notes the return address,
 * and a shared return instruction ends f's call only if it finds the same.
 */
#ifndef PR_CALLS_H
#define PR_CALLS_H

#include "daemon/record/record.h"
#include "libop/base/hash.h"
#include "libprobe/arm/gaps.h"
#include "libprobe/plan/plan.h"

struct pr_call_key {
	const struct pr_image *image;
	uint64_t entry;
	uint64_t frame; /* once it has returned, the time of that */
	uint32_t channel;
	int32_t pid; /* once it has returned, the thread that did */
};

enum pr_call_state { PR_CALL_IS_RUNNING, PR_CALL_IS_JUMPING, PR_CALL_HAS_LEFT };

/* One allocation, with the strings of its values. */
struct pr_call {
	struct pr_call_key key;
	struct pr_site *site; /* where it began */
	uint64_t begin_ns;
	enum pr_call_state state;
	size_t size;
	UT_hash_handle hh;
	struct pr_value values[]; /* that site's */
};

/* Starts zeroed. Beyond a budget, the oldest open calls are given up as abandoned. */
struct pr_calls {
	struct pr_call *open, *returned;
	size_t open_size;
	struct pr_gaps gaps;
};

void pr_calls_deinit(struct pr_calls *calls);

/* A record of a site that has an `entry`, for one channel. */
struct pr_call_step {
	struct pr_site *site;
	uint32_t channel;
	const struct opd_record *record;
};

/*
 * Takes each step in time order, with its values. Returns the call that it ends, which the caller
 * frees or holds; or NULL. A call that it gives up is counted in a site's `untimed`.
 */
struct pr_call *pr_calls_follow(struct pr_calls *calls, struct pr_call_step step,
				const struct pr_value *slots);
/* Whether hits may have been lost since the call began. */
bool pr_calls_doubt(const struct pr_calls *calls, const struct pr_call *call);
/* Keeps a call that has returned, while that step's sample is unwound. */
void pr_calls_hold(struct pr_calls *calls, struct pr_call_step step, struct pr_call *call);
/* Hands it back, or returns NULL. */
struct pr_call *pr_calls_release(struct pr_calls *calls, struct pr_call_step step);
/* When tracing has ended: counts the calls that are left. */
void pr_calls_settle(struct pr_calls *calls);

#endif
