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
 * In its first flush a thread may only be starting, as every helper of a server does, so it needs
 * more. If it works later on, a report takes back the waits of this flush (libpp/query/idle.c).
 */
#define FIRST_WORK_SHARE 20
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
	idle->threads.items[empty.zero].is_present = true;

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

void opd_idle_release(struct opd_idle *idle, struct opd_processes *processes, struct op_pack *pack)
{
	uint64_t flush_ns = 0;

	if (!idle->threads.count)
		return;
	op_for_each (window, &pack->windows)
		flush_ns += window->end_wall_ns - window->start_wall_ns;
	op_for_each (thread, &idle->threads) {
		uint64_t least_ns = flush_ns / (thread->is_known ? WORK_SHARE : FIRST_WORK_SHARE);

		if (thread->worked_ns >= OP_MAX(least_ns, LEAST_WORK_NS))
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
