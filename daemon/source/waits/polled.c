#include "daemon/source/waits/polled.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "daemon/frames/native/arch.h"
#include "daemon/source/perf/readers.h"
#include "daemon/source/waits/ledger.h"
#include "daemon/source/waits/outside.h"
#include "libop/base/clock.h"
#include "libop/base/proc.h"

#define RING_SIZE ((size_t)512 << 10)
#define LEAST_RING_SIZE ((size_t)16 << 10)
#define LONGEST_INTERVAL_NS (50 * OP_MILLISECOND)

enum {
	PERIODS_AN_INTERVAL = 4,
	/* A wait is looked at again as it ages, since its runtime may have been found meanwhile. */
	AGING_FACTOR = 8,
	/* This bounds the cost of many threads. The others have their turns later. */
	MAX_LOOKS_A_TICK = 32,
	MAX_OPEN_ENTRIES = 64,
};

struct thread {
	struct opd_ledger ledger;
	uint64_t queued_ns; /* the scheduler's sum, as last read */
	uint64_t looked_ns;
	/* Kept open for a few, since a short wait does not outlast an open(); or -1. */
	int syscall_fd;
	uint64_t exited_ns; /* or 0 */
	UT_hash_handle hh;
};

struct polled {
	struct opd_waits waits;
	struct opd_wait_feed feed;
	struct opd_outside outside;
	struct opd_order order;
	struct thread *threads;
	uint64_t interval_ns;
	uint64_t cgroup_id; /* of the last sample on a CPU */
	int32_t next_tid; /* whose turn it is */
	unsigned open_count; /* of the threads' entries */
	int timer_fd;
	bool has_lost;
};

static uint64_t now_ns(void)
{
	return op_clock_ns(CLOCK_MONOTONIC);
}

static struct thread *find_thread(const struct polled *polled, int32_t tid)
{
	struct thread *thread;

	HASH_FIND(hh, polled->threads, &tid, sizeof(tid), thread);
	return thread;
}

static struct thread *get_thread(struct polled *polled, int32_t pid, int32_t tid, uint64_t time_ns)
{
	struct thread *thread = find_thread(polled, tid);

	if (!thread) {
		thread = op_new(struct thread);
		thread->ledger = (struct opd_ledger){ &polled->feed, polled->interval_ns, pid, tid,
						      polled->cgroup_id };
		thread->syscall_fd = -1;
		opd_ledger_reset(&thread->ledger, OPD_LEDGER_RUNNING, time_ns);
		HASH_ADD(hh, polled->threads, ledger.tid, sizeof(tid), thread);
	}
	thread->ledger.pid = pid;
	thread->exited_ns = 0;
	return thread;
}

static void close_entry(struct polled *polled, struct thread *thread)
{
	polled->open_count -= thread->syscall_fd >= 0;
	op_cleanup_close(&thread->syscall_fd);
	thread->syscall_fd = -1;
}

static void drop_thread(struct polled *polled, struct thread *thread)
{
	close_entry(polled, thread);
	HASH_DEL(polled->threads, thread);
	opd_ledger_deinit(&thread->ledger);
	free(thread);
}

static char *read_entry(const struct thread *thread, const char *entry)
{
	char name[64];

	snprintf(name, sizeof(name), "task/%d/%s", thread->ledger.tid, entry);
	return op_proc_read(thread->ledger.pid, name);
}

/* The letter of its state; 0 if it has gone. */
static char read_state(const struct thread *thread)
{
	OP_AUTO_FREE char *stat = read_entry(thread, "stat");
	char state = op_proc_stat_state(stat);

	if (state == 'Z' || state == 'X')
		return 0;
	return state;
}

/* How long it has been on run queues since the last call. That is the second number there. */
static uint64_t read_queued(struct thread *thread)
{
	OP_AUTO_FREE char *text = read_entry(thread, "schedstat");
	const char *second = text ? strchr(text, ' ') : NULL;
	uint64_t before_ns = thread->queued_ns;

	if (second)
		thread->queued_ns = strtoull(second, NULL, 10);
	return thread->queued_ns > before_ns ? thread->queued_ns - before_ns : 0;
}

/* For a thread whose records so far are not to be had. */
static void adopt(struct thread *thread, uint64_t time_ns)
{
	char state = read_state(thread);

	read_queued(thread);
	thread->ledger.unexplained_ns = 0;
	thread->exited_ns = state ? 0 : time_ns;
	opd_ledger_reset(&thread->ledger,
			 !state || state == 'R' ? OPD_LEDGER_RUNNING : OPD_LEDGER_BLOCKED, time_ns);
}

static const struct perf_event_attr *attr_of(const struct polled *polled)
{
	return &polled->feed.open.plan.specs.items[0].attr;
}

static enum opd_ledger_state state_after(uint16_t misc)
{
	if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
		return OPD_LEDGER_RUNNING;
	return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? OPD_LEDGER_PREEMPTED :
							    OPD_LEDGER_BLOCKED;
}

static void follow(void *context, const struct opd_raw_record *raw)
{
	struct polled *polled = context;
	struct opd_record record;

	if (!opd_perf_decode(attr_of(polled), raw->bytes, raw->size, &record))
		return;
	if (record.type == PERF_RECORD_LOST) {
		opd_pipeline_tally(polled->feed.pipeline, polled->feed.events[OPD_WAIT_SLEEPING],
				   OP_RECORDS_LOST, record.lost);
		polled->has_lost = true;
		return;
	}
	if (record.pid <= 0)
		return;

	struct thread *thread = get_thread(polled, record.pid, record.tid, record.time_ns);

	if (record.type == PERF_RECORD_SWITCH)
		opd_ledger_switch(&thread->ledger, state_after(record.misc), record.time_ns);
	else if (record.type == PERF_RECORD_FORK)
		opd_ledger_reset(&thread->ledger, OPD_LEDGER_PREEMPTED, record.time_ns);
	else if (record.type == PERF_RECORD_EXIT)
		thread->exited_ns = record.time_ns;
}

static void order_run(struct polled *polled, struct opd_ring_run run)
{
	for (const struct perf_event_header *header; (header = opd_ring_run_next(&run));)
		opd_order_add(&polled->order,
			      (struct opd_raw_record){
				      header,
				      opd_perf_record_time(attr_of(polled), header, header->size),
				      header->size });
}

/* Follows the records up to now, which it returns. */
static uint64_t follow_rings(struct polled *polled)
{
	uint64_t time_ns = now_ns();

	op_for_each (percpu, &polled->feed.open.percpus)
		if (opd_ring_take(&percpu->rings[OPD_WAIT_RING]))
			for (size_t i = 0; i < OPD_RING_RUNS; i++)
				order_run(polled, percpu->rings[OPD_WAIT_RING].runs[i]);
	opd_order_release(&polled->order, time_ns, follow, polled);
	op_for_each (percpu, &polled->feed.open.percpus)
		opd_ring_give_back(&percpu->rings[OPD_WAIT_RING]);
	return time_ns;
}

static void settle(struct polled *polled, uint64_t time_ns)
{
	for (struct thread *thread = polled->threads; thread; thread = thread->hh.next) {
		struct opd_ledger *ledger = &thread->ledger;

		opd_ledger_settle(ledger, ledger->has_woken ? read_queued(thread) : 0, time_ns);
		/* One that is seen to be blocked may have been so all along, and keeps its time. */
		if (polled->has_lost && !thread->exited_ns &&
		    (ledger->state != OPD_LEDGER_BLOCKED || read_queued(thread)))
			adopt(thread, time_ns);
	}
	polled->has_lost = false;
}

/* False if it cannot be read. */
static bool read_syscall(struct polled *polled, struct thread *thread, char *ret, size_t size)
{
	if (thread->syscall_fd < 0) {
		snprintf(ret, size, "/proc/%d/task/%d/syscall", thread->ledger.pid,
			 thread->ledger.tid);
		thread->syscall_fd = open(ret, O_RDONLY | O_CLOEXEC);
		polled->open_count += thread->syscall_fd >= 0;
	}

	ssize_t length = pread(thread->syscall_fd, ret, size - 1, 0);

	if (length <= 0 || polled->open_count > MAX_OPEN_ENTRIES)
		close_entry(polled, thread);
	ret[length > 0 ? length : 0] = '\0';
	return length > 0;
}

/* The entry ends in the stack pointer and the PC, unless the thread is runnable. */
static bool read_registers(struct polled *polled, struct thread *thread, uint64_t *ret_sp,
			   uint64_t *ret_pc)
{
	struct opd_reply reply;
	char *text = reply.text, *pc, *sp;

	/* A confined worker may trace nothing, whichever user it runs as. */
	if (!read_syscall(polled, thread, text, sizeof(reply.text)))
		opd_door_ask(polled->feed.open.door,
			     &(struct opd_request){ OPD_LOCATE_THREAD, thread->ledger.tid }, -1, 0,
			     &reply);
	if (!(pc = strrchr(text, ' ')))
		return false;
	*pc = '\0';
	sp = strrchr(text, ' ');
	*ret_pc = strtoull(pc + 1, NULL, 16);
	*ret_sp = strtoull(sp ?: text, NULL, 16);
	return *ret_pc;
}

static void look_at(struct polled *polled, struct thread *thread)
{
	const struct opd_arch *arch = opd_arch_find(OPD_NATIVE_MACHINE, PERF_SAMPLE_REGS_ABI_64);
	struct opd_ledger *ledger = &thread->ledger;
	struct opd_record record = opd_wait_record(ledger->pid, ledger->tid, 0);
	uint64_t regs[2]; /* in the order of their numbers, where the PC is last */

	thread->looked_ns = now_ns();
	if (!arch || !read_registers(polled, thread, &regs[0], &regs[1]))
		return;
	record.sample = (struct opd_sample){
		.ip = regs[1],
		.user_abi = PERF_SAMPLE_REGS_ABI_64,
		.user_regs_mask = UINT64_C(1) << arch->perf_numbers[arch->sp] |
				  UINT64_C(1) << arch->perf_numbers[arch->pc],
		.user_regs = regs,
		.setup.wants_user_regs = true,
	};
	opd_outside_read(&polled->outside, &(struct opd_blocked_thread){ record.pid, record.tid },
			 regs[0], 0, &record);
	record.time_ns = now_ns();

	char state = read_state(thread);

	/* If it has been woken just now, its last wait that was seen is the best guide. */
	if (state != 'R')
		ledger->unsure.kind = state == 'D' ? OPD_WAIT_UNINTERRUPTIBLE : OPD_WAIT_SLEEPING;
	free(ledger->unsure.record);
	ledger->unsure.record = opd_sample_copy(&record);
}

static bool is_due(const struct thread *thread, uint64_t time_ns)
{
	const struct opd_ledger *ledger = &thread->ledger;

	if (ledger->state != OPD_LEDGER_BLOCKED || thread->exited_ns)
		return false;
	if (thread->looked_ns < ledger->began_ns)
		return true;

	uint64_t then_ns = OP_MAX(thread->looked_ns - ledger->began_ns, ledger->interval_ns);

	return time_ns - ledger->began_ns >= (ledger->look.record ? AGING_FACTOR : 2) * then_ns;
}

/* At uneven times, so as not to keep step with a thread that has a timer too. */
static void set_timer(struct polled *polled, bool on)
{
	uint64_t delay_ns = polled->interval_ns / 2 + (uint64_t)random() % polled->interval_ns;

	timerfd_settime(polled->timer_fd, 0,
			&(struct itimerspec){ .it_value.tv_nsec = on ? (long)delay_ns : 0 }, NULL);
}

static void look_around(struct polled *polled, size_t max_looks)
{
	uint64_t time_ns = follow_rings(polled);
	struct thread *thread = find_thread(polled, polled->next_tid) ?: polled->threads;

	for (size_t left = HASH_COUNT(polled->threads); left && max_looks; left--) {
		if (is_due(thread, time_ns)) {
			look_at(polled, thread);
			max_looks--;
		}
		thread = thread->hh.next ?: polled->threads;
	}
	polled->next_tid = thread ? thread->ledger.tid : 0;
	/* Only now, as the waits that were to be looked at would not have lasted. */
	settle(polled, time_ns);
}

static void tick(struct opd_waits *waits)
{
	struct polled *polled = (struct polled *)waits;

	look_around(polled, MAX_LOOKS_A_TICK);
	set_timer(polled, true);
}

static void tell_work(struct polled *polled, struct opd_ledger *ledger)
{
	if (ledger->worked_ns)
		opd_pipeline_add_work(polled->feed.pipeline, ledger->tid, ledger->worked_ns);
	ledger->worked_ns = 0;
}

static void take(struct opd_waits *waits)
{
	struct polled *polled = (struct polled *)waits;

	settle(polled, follow_rings(polled));
	for (struct thread *thread = polled->threads; thread; thread = thread->hh.next)
		tell_work(polled, &thread->ledger);
	opd_wait_feed_queue(&polled->feed);
}

static bool echo(void *context, struct opd_record *record)
{
	struct polled *polled = context;
	struct thread *thread = record->stream == OP_NONE ? NULL : find_thread(polled, record->tid);

	if (!thread)
		return false;
	thread->ledger.cgroup_id = polled->cgroup_id = record->sample.cgroup_id;

	uint64_t owed_ns = opd_ledger_pay(&thread->ledger, record->time_ns);

	opd_wait_weigh(&polled->feed, record, OPD_WAIT_RUNNABLE, owed_ns);
	return owed_ns;
}

static void close_thread(struct polled *polled, struct thread *thread, uint64_t time_ns,
			 bool is_last)
{
	struct opd_ledger *ledger = &thread->ledger;

	close_entry(polled, thread);
	ledger->cgroup_id = ledger->cgroup_id ?: polled->cgroup_id;
	opd_ledger_close(ledger, thread->exited_ns ?: time_ns, is_last || thread->exited_ns);
	tell_work(polled, ledger);
	if (thread->exited_ns)
		drop_thread(polled, thread);
}

/* By now a thread that has exited has had all its samples on a CPU. */
static void give_back(struct opd_waits *waits)
{
	struct polled *polled = (struct polled *)waits;
	struct thread *thread, *next;

	HASH_ITER (hh, polled->threads, thread, next)
		if (thread->exited_ns)
			close_thread(polled, thread, 0, true);
}

static void sweep(struct opd_waits *waits, uint64_t end_ns, bool is_last)
{
	struct polled *polled = (struct polled *)waits;
	struct thread *thread, *next;

	look_around(polled, SIZE_MAX);
	opd_outside_close(&polled->outside);
	settle(polled, follow_rings(polled));
	HASH_ITER (hh, polled->threads, thread, next)
		close_thread(polled, thread, end_ns, is_last);
}

/* A command's events are enabled by its exec. */
static void start(struct opd_waits *waits)
{
	struct polled *polled = (struct polled *)waits;
	const struct opd_target *target = &polled->feed.open.target;
	OP_AUTO_FREE struct op_u32_vec pids = { 0 };
	OP_AUTO_FREE struct op_u32_vec tids = { 0 };
	uint64_t time_ns = now_ns();

	opd_ask_for_short_slice();
	set_timer(polled, true);
	if (target->kind == OPD_TARGET_COMMAND) {
		read_queued(get_thread(polled, target->pid, target->pid, time_ns));
		return;
	}
	opd_wait_feed_switch(&polled->feed, true);
	opd_target_processes(target, &pids);
	op_for_each (pid, &pids) {
		tids.count = 0;
		op_error_destroy(opd_process_threads((pid_t)*pid, &tids));
		op_for_each (tid, &tids)
			adopt(get_thread(polled, (int32_t)*pid, (int32_t)*tid, time_ns), time_ns);
	}
}

static void stop(struct opd_waits *waits)
{
	struct polled *polled = (struct polled *)waits;

	set_timer(polled, false);
	opd_wait_feed_switch(&polled->feed, false);
}

static void destroy(struct opd_waits *waits)
{
	struct polled *polled = (struct polled *)waits;

	opd_pipeline_set_echo(polled->feed.pipeline, (struct opd_echo){ 0 });
	while (polled->threads)
		drop_thread(polled, polled->threads);
	opd_outside_close(&polled->outside);
	opd_order_deinit(&polled->order);
	opd_wait_feed_deinit(&polled->feed);
	op_cleanup_close(&polled->timer_fd);
	free(polled);
}

struct op_error *opd_polled_waits_create(const struct opd_waits_options *options,
					 struct opd_waits **ret)
{
	struct polled *polled = op_new(struct polled);
	struct opd_wait_feed *feed = &polled->feed;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.inherit = 1,
		.enable_on_exec = options->sampler->target.kind == OPD_TARGET_COMMAND,
		.task = 1,
		.context_switch = 1,
	};

	polled->waits = (struct opd_waits){ start, stop, take, give_back, sweep, tick, destroy };
	opd_wait_feed_init(feed, options, false);
	polled->outside = (struct opd_outside){ feed->pipeline, options->sampler->stack_size };
	polled->interval_ns = OP_MIN(PERIODS_AN_INTERVAL * feed->period_ns, LONGEST_INTERVAL_NS);
	polled->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	opd_pipeline_set_echo(feed->pipeline, (struct opd_echo){ echo, polled });
	*ret = &polled->waits;
	if (polled->timer_fd < 0 ||
	    epoll_ctl(options->epoll_fd, EPOLL_CTL_ADD, polled->timer_fd,
		      &(struct epoll_event){ EPOLLIN, { .u64 = OPD_WAITS_TIMER } }))
		return op_error_errno("cannot set up the timer that looks at waiting threads");
	return opd_wait_feed_open(feed, &attr, RING_SIZE, LEAST_RING_SIZE);
}
