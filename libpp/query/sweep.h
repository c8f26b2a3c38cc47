/*
 * Sums the samples that pass through things on stacks (functions, calls, lines), in one visit to
 * each frame that neighbouring stacks share, and with no memory for each frame.
 *
 * Counts that may be summed together form a *lane*. The sweep moves from stack to stack of a lane,
 * with a running total of its samples. The user is shown each frame that is entered, and *holds*
 * keys there, which are small numbers of its own. When the frame is left, those keys gain what the
 * total has grown by. A key that is held already is not held again, so a recursion counts once.
 */
#ifndef PP_QUERY_SWEEP_H
#define PP_QUERY_SWEEP_H

#include "libpp/query/profile.h"

#define PP_NO_LANE UINT64_MAX

struct pp_sweep;

struct pp_sweeper {
	/* Any number, or PP_NO_LANE to leave the count out. */
	uint64_t (*lane)(void *context, const struct op_count *count);
	/* Is shown the first count of a lane. */
	void (*begin)(void *context, const struct op_count *count);
	/*
	 * `location` is OP_STACK_CUT for the root of a stack that was cut. `above` is what this
	 * returned for the caller, or OP_NONE.
	 */
	uint32_t (*enter)(void *context, struct pp_sweep *sweep, uint32_t location, uint32_t above);
	/* At the end of a lane, gets each key that was used in it, in the order of first use. */
	void (*take)(void *context, uint32_t key, struct pp_amount amount);
	void *context;
};

void pp_sweep_run(const struct op_pack *pack, const struct pp_sweeper *sweeper);
/*
 * The same on up to OP_MAX_SHARES threads, with a sweeper for each. The first says which lanes
 * there are. It gets the lowest of them, and each other sweeper those that follow the one before
 * it.
 */
void pp_sweep_share(const struct op_pack *pack, const struct pp_sweeper *sweepers, size_t count);

struct pp_sweep_key {
	struct pp_amount sum; /* less the running total, for each time that it is held */
	uint32_t holds;
	bool is_used;
};

struct pp_sweep {
	struct pp_amount running;
	OP_VEC(struct pp_sweep_key) keys;
	struct op_u32_vec held, used;
	bool is_stopped; /* the user may set this, to be shown no more stacks */
};

static inline bool pp_sweep_holds(const struct pp_sweep *sweep, uint32_t key)
{
	return key < sweep->keys.count && sweep->keys.items[key].holds;
}

void pp_sweep_use(struct pp_sweep *sweep, uint32_t key);

/* Holds a key even if it is held, so that a recursion counts each time. */
static inline void pp_sweep_hold_again(struct pp_sweep *sweep, uint32_t key)
{
	if (key >= sweep->keys.count || !sweep->keys.items[key].is_used)
		pp_sweep_use(sweep, key);
	struct pp_sweep_key *own = &sweep->keys.items[key];

	own->holds++;
	own->sum.samples -= sweep->running.samples;
	own->sum.period -= sweep->running.period;
	op_vec_push(&sweep->held, key);
}

/* False if it was held already. */
static inline bool pp_sweep_hold(struct pp_sweep *sweep, uint32_t key)
{
	if (pp_sweep_holds(sweep, key))
		return false;
	pp_sweep_hold_again(sweep, key);
	return true;
}

#endif
