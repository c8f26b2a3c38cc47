/*
 * Without BPF, how long a thread waited is known exactly, from its switch records, but where it
 * waited only if it was looked at meanwhile. A ledger joins the two for one thread, with no system
 * call.
 *
 * Looks come about every `interval_ns`, so a wait of twice that is always seen, and stands for just
 * itself. A shorter one is seen with a chance that grows with its length. Those that are missed go
 * to a pool, which the next one of its class that is seen takes with it. With looks at 4 ms, nine
 * naps of 0.3 ms of which the last is seen, and then a wait of 1 s, give two samples: of 2.7 ms and
 * of 1 s.
 *
 * A look counts only if the wait outlasts it, so the shortest waits are seen less often than their
 * time deserves, or never. In a common pool their time would go to longer ones, so waits are put in
 * classes by length. On a busy machine looks come late, and miss somewhat longer waits than two
 * intervals too. Those have the first class.
 *
 * A thread that was preempted cannot be looked at. That time is owed, and is charged to the stack
 * of its next sample on a CPU. Time that finds no stack in either way is counted without one.
 */
#ifndef OPD_SOURCE_WAITS_LEDGER_H
#define OPD_SOURCE_WAITS_LEDGER_H

#include "daemon/source/waits/feed.h"

enum opd_ledger_state { OPD_LEDGER_RUNNING, OPD_LEDGER_BLOCKED, OPD_LEDGER_PREEMPTED };

enum { OPD_WAIT_CLASSES = 8 };

struct opd_look {
	struct opd_record *record; /* owned; NULL for none. Its time is when the look was over. */
	enum opd_wait_kind kind;
};

/* Of waits that began blocked. */
struct opd_blocked {
	uint64_t length_ns, count;
	uint64_t queued_ns; /* after their wake-ups; settling moves it here from the length */
};

struct opd_debt {
	uint64_t time_ns, length_ns;
};

struct opd_ledger {
	struct opd_wait_feed *feed;
	uint64_t interval_ns;
	int32_t pid, tid;
	uint64_t cgroup_id;

	enum opd_ledger_state state;
	uint64_t began_ns, counted_ns; /* of that state; and up to when it has been counted */
	uint64_t worked_ns; /* for the owner to take */
	struct opd_look look; /* at this wait */
	struct opd_look unsure; /* it is good if the thread has not run before it was over */

	/* Waits that have ended since opd_ledger_settle(). */
	struct opd_look seen_look;
	struct opd_blocked seen, missed[OPD_WAIT_CLASSES];
	bool has_woken; /* there are such waits */
	bool is_seen_split; /* part of it was counted in an earlier window */
	/* The scheduler's sum of time on run queues, less what has been counted as such. */
	int64_t unexplained_ns;

	struct opd_blocked pools[OPD_WAIT_CLASSES];
	OP_VEC(struct opd_debt) debts;
};

void opd_ledger_deinit(struct opd_ledger *ledger);

/* The thread is in this state from now on. It says nothing of the time before. */
void opd_ledger_reset(struct opd_ledger *ledger, enum opd_ledger_state state, uint64_t time_ns);
/* Follows a switch record. One that repeats the last is passed over. */
void opd_ledger_switch(struct opd_ledger *ledger, enum opd_ledger_state state, uint64_t time_ns);

/*
 * Once the records up to `time_ns` are in: makes samples of the waits that have ended. The thread
 * has spent `queued_ns` more on run queues, which tells how much of those came after the wake-up.
 */
void opd_ledger_settle(struct opd_ledger *ledger, uint64_t queued_ns, uint64_t time_ns);

/* What is owed up to a sample on a CPU, which is then paid; or 0 if that is too little. */
uint64_t opd_ledger_pay(struct opd_ledger *ledger, uint64_t time_ns);

/* Counts the present state up to `time_ns`. With `is_last`, nothing is left waiting for a stack. */
void opd_ledger_close(struct opd_ledger *ledger, uint64_t time_ns, bool is_last);

#endif
