#include "daemon/source/waits/ledger.h"

/* In intervals between looks. */
enum {
	LONG_WAIT = 2,
	LONGEST_POOLED = 16,
	/*
	 * A pool that is larger has waits that no look can catch, so one look does not speak for
	 * it.
	 */
	MOST_FOR_A_LOOK = 64,
	MOST_HELD_OVER = 16, /* from one window to the next, in the hope of a stack */
	MOST_UNEXPLAINED = 8,
};

/* Of the longest wait in a class to the shortest. */
enum { CLASS_RATIO = 4 };

static void drop(struct opd_look *look)
{
	free(op_steal(look->record));
}

static void move(struct opd_look *to, struct opd_look *from)
{
	drop(to);
	*to = (struct opd_look){ op_steal(from->record), from->kind };
}

void opd_ledger_deinit(struct opd_ledger *ledger)
{
	drop(&ledger->look);
	drop(&ledger->unsure);
	drop(&ledger->seen_look);
	op_vec_deinit(&ledger->debts);
}

/* `stack` may be NULL. */
static void count(const struct opd_ledger *ledger, const struct opd_record *stack,
		  enum opd_wait_kind kind, uint64_t length_ns, uint64_t time_ns)
{
	struct opd_record record = stack ? *stack : opd_wait_record(ledger->pid, ledger->tid, 0);

	record.time_ns = time_ns;
	record.sample.cgroup_id = ledger->cgroup_id;
	opd_wait_feed_add(ledger->feed, &record, kind, length_ns);
}

static void confirm_look(struct opd_ledger *ledger, uint64_t time_ns)
{
	if (ledger->unsure.record && ledger->unsure.record->time_ns <= time_ns)
		move(&ledger->look, &ledger->unsure);
}

static void owe(struct opd_ledger *ledger, uint64_t length_ns, uint64_t time_ns)
{
	size_t last = ledger->debts.count - 1;

	ledger->unexplained_ns -= (int64_t)length_ns;
	if (ledger->debts.count &&
	    time_ns < ledger->debts.items[last].time_ns + ledger->feed->period_ns)
		ledger->debts.items[last].length_ns += length_ns;
	else
		op_vec_push(&ledger->debts, { time_ns, length_ns });
}

/* Class 0 has the waits that should always be seen. Each further one has those a quarter as long.
 */
static size_t class_of(const struct opd_ledger *ledger, uint64_t length_ns)
{
	uint64_t least_ns = LONG_WAIT * ledger->interval_ns;
	size_t class = 0;

	for (; length_ns < least_ns && class < OPD_WAIT_CLASSES - 1; least_ns /= CLASS_RATIO)
		class ++;
	return class;
}

static void end_wait(struct opd_ledger *ledger, uint64_t length_ns, uint64_t time_ns)
{
	struct opd_blocked *sum = &ledger->missed[class_of(ledger, time_ns - ledger->began_ns)];

	confirm_look(ledger, time_ns);
	/* Each look is followed by settling, so no other wait has been seen since. */
	if (ledger->look.record) {
		move(&ledger->seen_look, &ledger->look);
		ledger->seen_look.record->time_ns = time_ns;
		ledger->is_seen_split = ledger->counted_ns != ledger->began_ns;
		sum = &ledger->seen;
	}
	sum->length_ns += length_ns;
	sum->count++;
	ledger->has_woken = true;
}

void opd_ledger_reset(struct opd_ledger *ledger, enum opd_ledger_state state, uint64_t time_ns)
{
	drop(&ledger->look);
	drop(&ledger->unsure);
	ledger->state = state;
	ledger->began_ns = ledger->counted_ns = time_ns;
}

void opd_ledger_switch(struct opd_ledger *ledger, enum opd_ledger_state state, uint64_t time_ns)
{
	time_ns = OP_MAX(time_ns, ledger->counted_ns);

	uint64_t length_ns = time_ns - ledger->counted_ns;

	if (state == ledger->state)
		return;
	if (ledger->state == OPD_LEDGER_RUNNING || state != OPD_LEDGER_RUNNING)
		ledger->worked_ns += length_ns;
	else if (ledger->state == OPD_LEDGER_PREEMPTED)
		owe(ledger, length_ns, time_ns);
	else
		end_wait(ledger, length_ns, time_ns);
	opd_ledger_reset(ledger, state, time_ns);
}

/* Takes the unexplained time out of these waits, in their proportion to the `*left_ns` of all. */
static void take_queued(struct opd_ledger *ledger, struct opd_blocked *waits, uint64_t *left_ns)
{
	if (ledger->unexplained_ns <= 0 || !waits->length_ns)
		return;

	double share = OP_MIN((double)ledger->unexplained_ns / (double)*left_ns, 1.0);

	*left_ns -= waits->length_ns;
	waits->queued_ns = (uint64_t)(share * (double)waits->length_ns);
	waits->length_ns -= waits->queued_ns;
	ledger->unexplained_ns -= (int64_t)waits->queued_ns;
}

/*
 * NULL for waits that are too long for a pool. Only while it is blocked can a thread be looked at,
 * so its time on a run queue does not tell.
 */
static struct opd_blocked *pool_of(struct opd_ledger *ledger, const struct opd_blocked *waits)
{
	uint64_t length_ns = waits->length_ns / waits->count;

	if (length_ns >= LONGEST_POOLED * ledger->interval_ns)
		return NULL;
	return &ledger->pools[class_of(ledger, length_ns)];
}

static void count_stackless(struct opd_ledger *ledger, struct opd_blocked *waits, uint64_t time_ns)
{
	count(ledger, NULL, OPD_WAIT_SLEEPING, waits->length_ns, time_ns);
	count(ledger, NULL, OPD_WAIT_RUNNABLE, waits->queued_ns, time_ns);
	*waits = (struct opd_blocked){ 0 };
}

static void pour(struct opd_blocked *to, struct opd_blocked *from)
{
	to->length_ns += from->length_ns;
	to->queued_ns += from->queued_ns;
	to->count += from->count;
	*from = (struct opd_blocked){ 0 };
}

static void take_pool(struct opd_ledger *ledger, struct opd_blocked *pool)
{
	if (pool->length_ns > MOST_FOR_A_LOOK * ledger->interval_ns)
		count_stackless(ledger, pool, ledger->seen_look.record->time_ns);
	pour(&ledger->seen, pool);
}

/*
 * Waits of one kind may lie on both sides of the line between two classes, and the longer ones are
 * those that are seen. Waits that should always be seen have no such kin.
 */
static bool has_shorter_kin(const struct opd_ledger *ledger, const struct opd_blocked *pool)
{
	return pool > ledger->pools && pool < ledger->pools + OPD_WAIT_CLASSES - 1 &&
	       pool[1].count &&
	       pool[1].length_ns / pool[1].count >= ledger->seen.length_ns / CLASS_RATIO;
}

static void count_seen(struct opd_ledger *ledger)
{
	const struct opd_record *stack = ledger->seen_look.record;
	struct opd_blocked *seen = &ledger->seen;
	struct opd_blocked *pool = ledger->is_seen_split ? NULL : pool_of(ledger, seen);

	if (pool && has_shorter_kin(ledger, pool))
		take_pool(ledger, pool + 1);
	if (pool)
		take_pool(ledger, pool);
	count(ledger, stack, ledger->seen_look.kind, seen->length_ns, stack->time_ns);
	/* Most wake-ups find a CPU at once, and are not worth a sample of their own. */
	if (seen->queued_ns >= ledger->feed->period_ns / 2)
		count(ledger, stack, OPD_WAIT_RUNNABLE, seen->queued_ns, stack->time_ns);
	else
		(pool ?: &ledger->pools[1])->queued_ns += seen->queued_ns;
	*seen = (struct opd_blocked){ 0 };
	drop(&ledger->seen_look);
}

static void count_missed(struct opd_ledger *ledger, struct opd_blocked *missed, uint64_t time_ns)
{
	if (!missed->count)
		return;

	struct opd_blocked *pool = pool_of(ledger, missed);

	if (pool)
		pour(pool, missed);
	else
		count_stackless(ledger, missed, time_ns);
}

void opd_ledger_settle(struct opd_ledger *ledger, uint64_t queued_ns, uint64_t time_ns)
{
	uint64_t left_ns = ledger->seen.length_ns;
	int64_t most_ns = (int64_t)(MOST_UNEXPLAINED * ledger->interval_ns);

	confirm_look(ledger, time_ns);
	if (!ledger->has_woken)
		return;
	ledger->has_woken = false;
	for (size_t i = 0; i < OPD_WAIT_CLASSES; i++)
		left_ns += ledger->missed[i].length_ns;
	ledger->unexplained_ns += (int64_t)queued_ns;
	take_queued(ledger, &ledger->seen, &left_ns);
	for (size_t i = 0; i < OPD_WAIT_CLASSES; i++)
		take_queued(ledger, &ledger->missed[i], &left_ns);
	if (ledger->seen_look.record)
		count_seen(ledger);
	for (size_t i = 0; i < OPD_WAIT_CLASSES; i++)
		count_missed(ledger, &ledger->missed[i], time_ns);
	ledger->unexplained_ns = OP_MAX(OP_MIN(ledger->unexplained_ns, most_ns), -most_ns);
}

static uint64_t pay(struct opd_ledger *ledger, uint64_t time_ns, uint64_t least_ns)
{
	uint64_t owed_ns = 0;
	size_t due = 0;

	for (; due < ledger->debts.count && ledger->debts.items[due].time_ns <= time_ns; due++)
		owed_ns += ledger->debts.items[due].length_ns;
	if (!due || owed_ns < least_ns)
		return 0;
	op_vec_splice(&ledger->debts, 0, due, 0);
	return owed_ns;
}

uint64_t opd_ledger_pay(struct opd_ledger *ledger, uint64_t time_ns)
{
	return pay(ledger, time_ns, ledger->feed->period_ns / 2);
}

void opd_ledger_close(struct opd_ledger *ledger, uint64_t time_ns, bool is_last)
{
	uint64_t length_ns = time_ns > ledger->counted_ns ? time_ns - ledger->counted_ns : 0;
	uint64_t least_ns = is_last ? 0 : MOST_HELD_OVER * ledger->interval_ns;
	const struct opd_record *stack = ledger->look.record;

	if (ledger->state == OPD_LEDGER_RUNNING)
		ledger->worked_ns += length_ns;
	else if (ledger->state == OPD_LEDGER_PREEMPTED)
		owe(ledger, length_ns, time_ns);
	else if (stack || length_ns >= least_ns)
		count(ledger, stack, stack ? ledger->look.kind : OPD_WAIT_SLEEPING, length_ns,
		      time_ns);
	else
		length_ns = 0;
	ledger->counted_ns += length_ns;
	for (size_t i = 0; i < OPD_WAIT_CLASSES; i++)
		if (ledger->pools[i].length_ns >= least_ns)
			count_stackless(ledger, &ledger->pools[i], time_ns);
	count(ledger, NULL, OPD_WAIT_RUNNABLE, pay(ledger, UINT64_MAX, least_ns), time_ns);
}
