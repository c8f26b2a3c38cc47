#include "libpp/query/sweep.h"

#include "libop/base/parallel.h"
#include "libop/base/sort.h"
#include "libpp/query/stack.h"

/* What stands once a frame has been entered. */
struct level {
	uint32_t value; /* of the user's */
	uint32_t held_count;
};

struct walk {
	const struct op_pack *pack;
	const struct pp_sweeper *sweeper;
	struct pp_sweep sweep;
	struct op_trail trail;
	OP_VEC(struct level) levels; /* that of the trail's top, and then one for each step */
};

void pp_sweep_use(struct pp_sweep *sweep, uint32_t key)
{
	while (sweep->keys.count <= key)
		op_vec_push(&sweep->keys, { 0 });
	sweep->keys.items[key].is_used = true;
	op_vec_push(&sweep->used, key);
}

static void release(struct pp_sweep *sweep, size_t kept)
{
	for (size_t i = kept; i < sweep->held.count; i++) {
		struct pp_sweep_key *key = &sweep->keys.items[sweep->held.items[i]];

		key->holds--;
		pp_amount_add(&key->sum, sweep->running);
	}
	sweep->held.count = kept;
}

static struct level enter(struct walk *walk, uint32_t location, uint32_t above)
{
	uint32_t value =
		walk->sweeper->enter(walk->sweeper->context, &walk->sweep, location, above);

	return (struct level){ value, (uint32_t)walk->sweep.held.count };
}

static void add_count(struct walk *walk, const struct op_count *count)
{
	size_t kept = op_trail_move(&walk->trail, &walk->pack->stacks, count->callers);
	size_t depth = walk->trail.steps.count;

	op_vec_reserve(&walk->levels, depth + 1);
	struct level *levels = walk->levels.items;

	release(&walk->sweep, kept ? levels[kept].held_count : 0);
	if (!kept)
		levels[0] = walk->trail.top == OP_STACK_CUT ? enter(walk, OP_STACK_CUT, OP_NONE) :
							      (struct level){ OP_NONE, 0 };
	for (size_t i = kept; i < depth; i++)
		levels[i + 1] = enter(walk, walk->trail.steps.items[i].label, levels[i].value);
	enter(walk, count->location, levels[depth].value);
	pp_amount_add(&walk->sweep.running, pp_amount_of(count));
}

static void end_lane(struct walk *walk)
{
	struct pp_sweep *sweep = &walk->sweep;

	release(sweep, 0);
	op_for_each (key, &sweep->used) {
		walk->sweeper->take(walk->sweeper->context, *key, sweep->keys.items[*key].sum);
		sweep->keys.items[*key] = (struct pp_sweep_key){ 0 };
	}
	sweep->used.count = 0;
	walk->trail.steps.count = 0;
}

static void prefetch(const struct op_pack *pack, const struct op_keyed *order)
{
	for (unsigned misses = 0; misses < PP_PREFETCHED_MISSES; misses++) {
		const struct op_count *count =
			&pack->counts.items[order[PP_PREFETCHED_MISSES - misses].value];

		pp_prefetch_stack(pack, count->callers, misses);
	}
}

/* The counts by lane, and where each share of them ends. */
struct shares {
	const struct op_pack *pack;
	const struct pp_sweeper *sweepers;
	const struct op_keyed *order;
	size_t ends[OP_MAX_SHARES];
};

static void sweep_share(void *context, size_t share)
{
	const struct shares *shares = context;
	const struct op_keyed *order = shares->order;
	struct walk walk = { shares->pack, &shares->sweepers[share] };
	size_t first = share ? shares->ends[share - 1] : 0, end = shares->ends[share];

	for (size_t i = first; i < end && !walk.sweep.is_stopped; i++) {
		const struct op_count *count = &walk.pack->counts.items[order[i].value];

		if (i + PP_PREFETCHED_MISSES < end)
			prefetch(walk.pack, &order[i]);
		if (i == first || order[i].key != order[i - 1].key) {
			end_lane(&walk);
			walk.sweeper->begin(walk.sweeper->context, count);
		}
		add_count(&walk, count);
	}
	end_lane(&walk);
	op_vec_deinit(&walk.levels);
	op_trail_deinit(&walk.trail);
	op_vec_deinit(&walk.sweep.keys);
	op_vec_deinit(&walk.sweep.held);
	op_vec_deinit(&walk.sweep.used);
}

/* A lane keeps the order of the pack, which is that of the stored tries: neighbours share most. */
void pp_sweep_share(const struct op_pack *pack, const struct pp_sweeper *sweepers, size_t count)
{
	OP_AUTO_VEC(struct op_keyed) order = { 0 };

	op_vec_reserve(&order, pack->counts.count);
	for (uint32_t id = 0; id < pack->counts.count; id++) {
		uint64_t lane = sweepers->lane(sweepers->context, &pack->counts.items[id]);

		if (lane != PP_NO_LANE)
			op_vec_push(&order, { lane, id });
	}
	op_sort_keyed(order.items, order.count);

	struct shares shares = { pack, sweepers, order.items };
	size_t used = 0;

	for (size_t end = 0; used < count && end < order.count; shares.ends[used++] = end) {
		end += OP_MAX((order.count - end) / (count - used), 1);
		while (end < order.count && order.items[end].key == order.items[end - 1].key)
			end++;
	}
	op_parallel_run(used, sweep_share, &shares);
}

void pp_sweep_run(const struct op_pack *pack, const struct pp_sweeper *sweeper)
{
	pp_sweep_share(pack, sweeper, 1);
}
