#include "daemon/collect/idle.h"

#include "libop/base/clock.h"

/*
 * A thread has worked if it ran for one part in WORK_SHARE of a flush, and for more than it takes
 * to start. That is little on purpose: a client that gets a contended lock three times a second
 * runs for 0.1%, and its waits are the ones that are looked for.
 */
#define WORK_SHARE 5000
#define LEAST_WORK_NS 400000
/*
 * A thread that a timer wakes can take as much. But it always goes back to sleep at the same stack,
 * where it has all but one part in ELSEWHERE_SHARE of its sleep, and such a thread needs more.
 */
#define ONE_PLACE_WORK_SHARE 200
#define ELSEWHERE_SHARE 100
/*
 * Until its first long sleep a thread may only be starting, as every helper of a server does, so of
 * that work it needs more. If it works in a later flush, a report takes back the waits of the first
 * (libpp/query/idle.c).
 */
#define FIRST_WORK_SHARE 20
#define LONG_SLEEP_NS (10 * OP_MILLISECOND)
/* One that works, and then waits for a lock through several flushes, is not idle either. */
#define MEMORY_NS OP_MINUTE

void opd_idle_deinit(struct opd_idle *idle)
{
	op_table_deinit(&idle->threads);
	op_table_deinit(&idle->sleeps);
}

void opd_idle_add_work(struct opd_idle *idle, int32_t tid, uint64_t worked_ns)
{
	op_table_row(&idle->threads, worked_ns, { tid })->worked_ns += worked_ns;
}

void opd_idle_hold(struct opd_idle *idle, int32_t tid, const struct op_count *count)
{
	struct op_count empty = *count;

	empty.zero = op_table_id(&idle->threads, worked_ns, { tid });
	empty.samples = empty.period = 0;

	struct opd_thread_work *thread = &idle->threads.items[empty.zero];

	thread->is_present = true;
	if (!thread->has_slept && count->period >= LONG_SLEEP_NS) {
		thread->has_slept = true;
		thread->start_up_ns = thread->worked_ns;
	}

	struct op_count *row = op_table_row(&idle->sleeps, samples, empty);

	row->samples += count->samples;
	row->period += count->period;
}

static uint32_t idle_runner(struct opd_processes *processes, struct op_pack *pack, uint32_t id)
{
	const struct opd_runner *runner = &processes->runners.items[id];
	struct op_context context = pack->contexts.items[runner->context];

	context.extra =
		op_extra_set_label(&pack->strings, context.extra, (struct op_label){ "idle", "1" });
	return op_table_id(&processes->runners, hits,
			   { runner->process, op_pack_context(pack, &context) });
}

static void forget_absent_threads(struct opd_idle *idle)
{
	uint32_t kept = 0;

	op_for_each (thread, &idle->threads)
		if (thread->busy_ns || thread->is_present)
			idle->threads.items[kept++] =
				(struct opd_thread_work){ thread->tid, .busy_ns = thread->busy_ns,
							  .is_known = true };
	idle->threads.count = kept;
	op_table_reindex(&idle->threads, sizeof(struct opd_thread_work),
			 offsetof(struct opd_thread_work, worked_ns));
}

static void compare_sleeps(struct opd_idle *idle)
{
	op_for_each (sleep, &idle->sleeps) {
		struct opd_thread_work *thread = &idle->threads.items[sleep->zero];

		if (!thread->main_sleep || sleep->period > thread->main_sleep->period)
			thread->main_sleep = sleep;
	}
	op_for_each (sleep, &idle->sleeps) {
		struct opd_thread_work *thread = &idle->threads.items[sleep->zero];

		if (sleep->callers != thread->main_sleep->callers)
			thread->other_sleep_ns += sleep->period;
	}
}

static bool has_worked(const struct opd_thread_work *thread, uint64_t flush_ns)
{
	uint64_t start_up_ns = thread->is_known ? 0 : thread->start_up_ns;
	uint64_t share = thread->other_sleep_ns < flush_ns / ELSEWHERE_SHARE ?
				 ONE_PLACE_WORK_SHARE :
				 WORK_SHARE;

	return thread->worked_ns - start_up_ns >= OP_MAX(flush_ns / share, LEAST_WORK_NS) ||
	       thread->worked_ns >= OP_MAX(flush_ns / FIRST_WORK_SHARE, LEAST_WORK_NS);
}

void opd_idle_release(struct opd_idle *idle, struct opd_processes *processes, struct op_pack *pack)
{
	uint64_t flush_ns = 0;

	if (!idle->threads.count)
		return;
	op_for_each (window, &pack->windows)
		flush_ns += window->end_wall_ns - window->start_wall_ns;
	compare_sleeps(idle);
	op_for_each (thread, &idle->threads) {
		if (has_worked(thread, flush_ns))
			thread->busy_ns = MEMORY_NS;
		else
			thread->busy_ns -= OP_MIN(thread->busy_ns, flush_ns);
		thread->is_present |= thread->worked_ns > 0;
	}
	op_for_each (sleep, &idle->sleeps) {
		struct op_count count = *sleep;

		if (!idle->threads.items[count.zero].busy_ns)
			count.context = idle_runner(processes, pack, count.context);
		count.zero = 0;
		op_pack_count(pack, &count);
	}
	op_table_clear(&idle->sleeps);
	forget_absent_threads(idle);
}
