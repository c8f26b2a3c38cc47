/*
 * Labels the sleep of threads that only idle. Whether a thread worked in a flush is known only at
 * its end, so the counts of sleep are held here, by thread, until then.
 */
#ifndef OPD_COLLECT_IDLE_H
#define OPD_COLLECT_IDLE_H

#include "daemon/collect/processes.h"

struct opd_thread_work {
	int64_t tid;

	uint64_t worked_ns; /* in this flush */
	uint64_t start_up_ns; /* of that, before its first long sleep; 0 if it has had none */
	bool has_slept;
	const struct op_count *main_sleep; /* its longest; these two only while the flush ends */
	uint64_t other_sleep_ns; /* at other stacks */
	uint64_t busy_ns; /* for how much longer its earlier work keeps it from being idle */
	bool is_present; /* it ran or slept in this flush */
	bool is_known; /* from an earlier one */
};

/* A zeroed one is empty. */
struct opd_idle {
	OP_TABLE(struct opd_thread_work) threads;
	/* The `zero` of each holds its thread's id here. */
	OP_TABLE(struct op_count) sleeps;
};

void opd_idle_deinit(struct opd_idle *idle);

static inline bool opd_event_is_sleep(const struct op_event_info *event)
{
	return event->flags & OP_EVENT_WAIT && event->unit_mask == OP_WAIT_SLEEPING;
}

void opd_idle_add_work(struct opd_idle *idle, int32_t tid, uint64_t worked_ns);
/* The count's context is a runner. */
void opd_idle_hold(struct opd_idle *idle, int32_t tid, const struct op_count *count);
/* Puts what is held into a pack whose windows have ended, and whose runners have not. */
void opd_idle_release(struct opd_idle *idle, struct opd_processes *processes, struct op_pack *pack);

#endif
