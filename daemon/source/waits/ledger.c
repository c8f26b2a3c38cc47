#include "daemon/source/waits/ledger.h"

/* In intervals between looks. */
enum {
	LONG_WAIT = 2,
	/* A pool that is larger has waits that no look can catch, so one look does not speak for
	   it. */
	MOST_FOR_A_LOOK = 16,
	MOST_UNEXPLAINED = 8,
};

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
	struct opd_debt *last =
		ledger->debts.count ? &ledger->debts.items[ledger->debts.count - 1] : NULL;

	ledger->unexplained_ns -= (int64_t)length_ns;
	if (last && time_ns < last->time_ns + ledger->feed->period_ns)
		last->length_ns += length_ns;
	else
		op_vec_push(&ledger->debts, { time_ns, length_ns });
}

static void end_wait(struct opd_ledger *ledger, uint64_t length_ns, uint64_t time_ns)
{
	bool is_short = time_ns - ledger->began_ns < LONG_WAIT * ledger->interval_ns;
	struct opd_blocked *sum = is_short ? &ledger->missed_short : &ledger->missed_long;

	confirm_look(ledger, time_ns);
	/* Looks are taken only just after settling, so no other has been seen since. */
	if (ledger->look.record) {
		move(&ledger->seen_look, &ledger->look);
		ledger->seen_look.record->time_ns = time_ns;
		ledger->is_seen_short = is_short;
		sum = &ledger->seen;
	}
	sum->length_ns += length_ns;
	sum->count++;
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

/* Takes an even share of the unexplained time out of these waits, which are of `*left` in all. */
static uint64_t take_queued(struct opd_ledger *ledger, struct opd_blocked *waits, uint64_t *left)
{
	uint64_t share_ns = ledger->unexplained_ns > 0 && waits->count ?
				    (uint64_t)ledger->unexplained_ns / *left * waits->count :
				    0;

	share_ns = OP_MIN(share_ns, waits->length_ns);
	ledger->unexplained_ns -= (int64_t)share_ns;
	waits->length_ns -= share_ns;
	*left -= waits->count;
	return share_ns;
}

static uint64_t take_pooled(const struct opd_ledger *ledger, uint64_t *pooled_ns)
{
	uint64_t taken_ns = OP_MIN(*pooled_ns, MOST_FOR_A_LOOK * ledger->interval_ns);

	*pooled_ns -= taken_ns;
	return taken_ns;
}

static void empty_pool(struct opd_ledger *ledger, uint64_t time_ns)
{
	count(ledger, NULL, OPD_WAIT_SLEEPING, ledger->pooled_ns, time_ns);
	count(ledger, NULL, OPD_WAIT_RUNNABLE, ledger->pooled_runnable_ns, time_ns);
	ledger->pooled_ns = ledger->pooled_runnable_ns = 0;
}

static void count_seen(struct opd_ledger *ledger, uint64_t runnable_ns)
{
	const struct opd_record *stack = ledger->seen_look.record;
	uint64_t blocked_ns = ledger->seen.length_ns;

	if (ledger->is_seen_short) {
		blocked_ns += take_pooled(ledger, &ledger->pooled_ns);
		runnable_ns += take_pooled(ledger, &ledger->pooled_runnable_ns);
		empty_pool(ledger, stack->time_ns);
	}
	count(ledger, stack, ledger->seen_look.kind, blocked_ns, stack->time_ns);
	/* Most wake-ups find a CPU at once, and are not worth a sample of their own. */
	if (runnable_ns >= ledger->feed->period_ns / 2)
		count(ledger, stack, OPD_WAIT_RUNNABLE, runnable_ns, stack->time_ns);
	else
		ledger->pooled_runnable_ns += runnable_ns;
	drop(&ledger->seen_look);
}

void opd_ledger_settle(struct opd_ledger *ledger, uint64_t queued_ns, uint64_t time_ns)
{
	uint64_t left = ledger->seen.count + ledger->missed_short.count + ledger->missed_long.count;
	int64_t most_ns = (int64_t)(MOST_UNEXPLAINED * ledger->interval_ns);

	confirm_look(ledger, time_ns);
	if (!left)
		return;
	ledger->unexplained_ns += (int64_t)queued_ns;

	uint64_t short_ns = take_queued(ledger, &ledger->missed_short, &left);
	uint64_t seen_ns = take_queued(ledger, &ledger->seen, &left);
	uint64_t long_ns = take_queued(ledger, &ledger->missed_long, &left);

	if (ledger->seen_look.record)
		count_seen(ledger, seen_ns);
	count(ledger, NULL, OPD_WAIT_SLEEPING, ledger->missed_long.length_ns, time_ns);
	count(ledger, NULL, OPD_WAIT_RUNNABLE, long_ns, time_ns);
	ledger->pooled_ns += ledger->missed_short.length_ns;
	ledger->pooled_runnable_ns += short_ns;
	ledger->seen = ledger->missed_short = ledger->missed_long = (struct opd_blocked){ 0 };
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
	/* This little may wait for a stack in the next flush. */
	uint64_t least_ns = is_last ? 0 : MOST_FOR_A_LOOK * ledger->interval_ns;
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
	if (ledger->pooled_ns + ledger->pooled_runnable_ns >= least_ns)
		empty_pool(ledger, time_ns);
	count(ledger, NULL, OPD_WAIT_RUNNABLE, pay(ledger, UINT64_MAX, least_ns), time_ns);
}
