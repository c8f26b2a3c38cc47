#include "daemon/source/waits/hooked.h"

#include <errno.h>

#include "daemon/source/perf/grant.h"
#include "daemon/source/waits/feed.h"
#include "daemon/source/waits/outside.h"
#include "daemon/source/waits/state.h"
#include "libop/base/clock.h"
#include "libop/event/cpu.h"

#define MIB ((size_t)1 << 20)
#define ALL_RINGS_SIZE (128 * MIB)
/* Of the stacks that one sweep reads. The waits beyond it keep only their leaves. */
#define MAX_SWEPT_SIZE (64 * MIB)

/* Flags in the stream's number of a queued record. */
enum { FOR_RUNNABLE_PART = 1, HAS_LOST_NOTES = 2 };

/* How much of a wait the sweeps have counted. */
struct counted {
	uint64_t began_ns, tid;
	uint64_t blocked_ns, runnable_ns;
};

union counted_table OP_TABLE_BODY(struct counted);

struct worked {
	uint64_t tid;
	uint64_t cpu_time_ns;
};

union worked_table OP_TABLE_BODY(struct worked);

struct hooked {
	struct opd_waits waits;
	struct opd_wait_feed feed;
	struct opd_outside outside;
	struct opd_wait_state state;
	struct opd_stack_piece pieces[OPD_BPF_MAX_PIECES];
	volatile struct opd_wait_control *control;
	uint8_t source;
	bool copies_stacks;
	/* By the last sweep, and by the one before, whose waits' ends may still be in a ring. */
	union counted_table counted[2];
	union worked_table worked; /* as the pipeline has been told */
	uint64_t lost_ns[OPD_WAIT_KINDS]; /* as the account has it */
};

/* Takes off what has been counted already. */
static struct opd_wait uncounted(const struct hooked *hooked, struct opd_wait wait)
{
	for (size_t i = 0; i < OP_ARRAY_SIZE(hooked->counted); i++) {
		const union counted_table *table = &hooked->counted[i];
		uint32_t id =
			op_table_find(table, blocked_ns, { wait.began_ns, (uint32_t)wait.tid });

		if (id == OP_NONE)
			continue;
		wait.blocked_ns = op_excess(wait.blocked_ns, table->items[id].blocked_ns);
		wait.runnable_ns = op_excess(wait.runnable_ns, table->items[id].runnable_ns);
		break;
	}
	return wait;
}

static uint64_t describe(struct hooked *hooked, const struct opd_wait_sample *seen,
			 struct opd_record *ret)
{
	*ret = opd_wait_record(seen->wait.pid, seen->wait.tid, seen->wait.time_ns);
	ret->cpu = seen->wait.cpu;
	ret->sample.cgroup_id = seen->wait.cgroup_id;
	return opd_wait_state_decode(&hooked->state, seen, ret);
}

static bool decode(void *context, const struct opd_raw_record *raw, struct opd_record *ret)
{
	struct hooked *hooked = context;
	size_t notes_size = opd_notes_measure(raw->bytes, raw->size);
	const struct opd_bpf_note *note =
		opd_note_of((const void *)((const uint8_t *)raw->bytes + notes_size));
	const struct opd_wait_sample *seen = (const void *)(note + 1);
	struct opd_wait wait = uncounted(hooked, seen->wait);

	describe(hooked, seen, ret);
	ret->sample.setup.is_shed = raw->stream & HAS_LOST_NOTES;
	if (raw->stream & FOR_RUNNABLE_PART)
		opd_wait_weigh(&hooked->feed, ret, OPD_WAIT_RUNNABLE, wait.runnable_ns);
	else
		opd_wait_weigh(&hooked->feed, ret, wait.kind, wait.blocked_ns);

	bool is_sound = opd_notes_decode(raw->bytes, notes_size, hooked->pieces, &ret->sample);

	if (!hooked->copies_stacks)
		ret->sample.user_stack_limit = 0;
	return is_sound;
}

/* A thread that the last sweep did not see has begun since. */
static void tell_work(struct hooked *hooked, const struct opd_wait *wait)
{
	struct worked *told = op_table_row(&hooked->worked, cpu_time_ns, { (uint32_t)wait->tid });
	uint64_t more_ns = op_excess(wait->cpu_time_ns, told->cpu_time_ns);

	opd_pipeline_add_work(hooked->feed.pipeline, wait->tid, more_ns);
	told->cpu_time_ns += more_ns;
}

static void take_wait(struct hooked *hooked, const struct opd_bpf_note *note,
		      struct opd_noted_sample joined)
{
	const struct opd_wait *seen = (const void *)(note + 1);

	if (note->size >= sizeof(*seen))
		tell_work(hooked, seen);
	if (note->size != sizeof(struct opd_wait_sample) || seen->kind >= OPD_WAIT_KINDS)
		return;

	struct opd_wait wait = uncounted(hooked, *seen);
	struct opd_raw_record raw = { joined.bytes, wait.time_ns, joined.size & 0xffffff,
				      hooked->source, joined.has_lost_notes ? HAS_LOST_NOTES : 0 };

	if (wait.blocked_ns)
		opd_pipeline_add(hooked->feed.pipeline, raw);
	raw.stream |= FOR_RUNNABLE_PART;
	if (wait.runnable_ns)
		opd_pipeline_add(hooked->feed.pipeline, raw);
}

static void take_run(struct hooked *hooked, struct opd_notes *notes, struct opd_ring_run run)
{
	for (const struct perf_event_header *header; (header = opd_ring_run_next(&run));) {
		const struct opd_bpf_note *note = opd_note_of(header);

		if (!note)
			opd_notes_interrupt(notes, header);
		else if (note->kind == OPD_BPF_NOTE_WAIT)
			take_wait(hooked, note, opd_notes_join(notes, header));
		else
			opd_notes_add(notes, header);
	}
	opd_notes_end_run(notes);
}

static void take(struct opd_waits *waits)
{
	struct hooked *hooked = (struct hooked *)waits;

	op_for_each (percpu, &hooked->feed.open.percpus) {
		struct opd_ring *ring = &percpu->rings[OPD_WAIT_RING];

		opd_notes_begin_round(&percpu->notes);
		if (opd_ring_take(ring))
			for (size_t i = 0; i < OPD_RING_RUNS; i++)
				take_run(hooked, &percpu->notes, ring->runs[i]);
	}
	opd_wait_feed_queue(&hooked->feed);
}

/* A CPU that goes offline takes its event with it, and the time of that event stops. */
static bool has_live_ring(struct opd_percpu_vec *percpus, uint32_t cpu)
{
	for (size_t i = 0; i < percpus->count; i++) {
		int fd = percpus->items[i].ring_fds[OPD_WAIT_RING];
		struct opd_totals before, after;

		if (percpus->items[i].cpu != cpu)
			continue;
		if (opd_totals_read(fd, &before) && opd_totals_read(fd, &after) &&
		    after.running_ns != before.running_ns)
			return true;
		opd_percpu_deinit(&percpus->items[i]);
		op_vec_splice(percpus, i, 1, 0);
		break;
	}
	return false;
}

static void follow_hotplug(struct hooked *hooked)
{
	OP_AUTO_FREE struct op_u32_vec online = { 0 };

	op_error_destroy(op_cpu_list_online(NULL, &online));
	op_for_each (cpu, &online)
		if (!has_live_ring(&hooked->feed.open.percpus, *cpu))
			op_error_destroy(opd_attach_cpu(&hooked->feed.open, *cpu));
	opd_wait_feed_switch(&hooked->feed, true);
}

static void give_back(struct opd_waits *waits)
{
	struct hooked *hooked = (struct hooked *)waits;
	struct opd_wait_feed *feed = &hooked->feed;
	bool has_lost = false;

	op_for_each (percpu, &feed->open.percpus)
		opd_ring_give_back(&percpu->rings[OPD_WAIT_RING]);
	for (enum opd_wait_kind kind = 0; kind < OPD_WAIT_KINDS; kind++) {
		uint64_t periods =
			(hooked->control->lost_ns[kind] - hooked->lost_ns[kind]) / feed->period_ns;

		opd_pipeline_tally(feed->pipeline, feed->events[kind], OP_KERNEL_LOST, periods);
		hooked->lost_ns[kind] += periods * feed->period_ns;
		has_lost |= periods;
	}
	/* A CPU that has come online loses every sample, until it has a ring. */
	if (has_lost)
		follow_hotplug(hooked);
}

/* Runs the sweep's program, and shows `visit` each thread. Only a wait that goes on is whole. */
static void list_threads(struct hooked *hooked,
			 void (*visit)(struct hooked *hooked, const struct opd_wait_sample *seen,
				       void *context),
			 void *context)
{
	struct opd_reply reply;
	int fd = opd_door_ask(hooked->feed.open.door, &(struct opd_request){ OPD_SWEEP_WAITS }, -1,
			      0, &reply);
	OP_AUTO_FCLOSE FILE *list = fdopen(fd, "r");
	struct opd_wait_sample seen;

	while (list && fread(&seen.wait, sizeof(seen.wait), 1, list)) {
		if (seen.wait.phase == OPD_WAIT_GOES_ON &&
		    !fread(&seen.stack_top, sizeof(seen) - sizeof(seen.wait), 1, list))
			break;
		visit(hooked, &seen, context);
	}
}

struct read_stack {
	uint64_t began_ns, tid;
	struct opd_record *record;
};

struct sweep {
	OP_TABLE(struct read_stack) stacks;
	size_t size;
	union counted_table counted;
	union worked_table worked;
};

static void read_stack(struct hooked *hooked, const struct opd_wait_sample *seen, void *context)
{
	struct sweep *sweep = context;
	struct opd_record record;

	if (seen->wait.phase != OPD_WAIT_GOES_ON)
		return;

	uint64_t sp = describe(hooked, seen, &record);
	struct opd_blocked_thread thread = { record.pid, record.tid, seen->regs,
					     seen->thread_pointer };

	record.sample.setup.is_shed = sweep->size >= MAX_SWEPT_SIZE;
	if (sp && !record.sample.setup.is_shed)
		opd_outside_read(&hooked->outside, &thread, sp, seen->stack_top, &record);

	struct read_stack *row = op_table_row(&sweep->stacks, record,
					      { seen->wait.began_ns, (uint32_t)seen->wait.tid });

	free(row->record);
	row->record = opd_sample_copy(&record);
	sweep->size += record.sample.user_stack_size;
}

static void note_work(OP_UNUSED struct hooked *hooked, const struct opd_wait_sample *seen,
		      void *context)
{
	op_table_id((union worked_table *)context, cpu_time_ns,
		    { (uint32_t)seen->wait.tid, seen->wait.cpu_time_ns });
}

/* A thread that is still in the same wait has not touched its stack. */
static void count_wait(struct hooked *hooked, const struct opd_wait_sample *seen, void *context)
{
	struct sweep *sweep = context;
	const struct opd_wait *whole = &seen->wait;
	uint32_t id =
		op_table_find(&sweep->stacks, record, { whole->began_ns, (uint32_t)whole->tid });

	tell_work(hooked, whole);
	note_work(hooked, seen, &sweep->worked);
	if (whole->phase != OPD_WAIT_GOES_ON || whole->kind >= OPD_WAIT_KINDS || id == OP_NONE)
		return;

	struct opd_wait wait = uncounted(hooked, *whole);
	struct read_stack *stack = &sweep->stacks.items[id];
	OP_AUTO_FREE struct opd_record *record = op_steal(stack->record);

	if (!record)
		return;
	opd_wait_feed_add(&hooked->feed, record, wait.kind, wait.blocked_ns);
	opd_wait_feed_add(&hooked->feed, record, OPD_WAIT_RUNNABLE, wait.runnable_ns);
	op_table_id(&sweep->counted, blocked_ns,
		    { stack->began_ns, stack->tid, whole->blocked_ns, whole->runnable_ns });
}

static void sweep(struct opd_waits *waits, uint64_t end_ns, bool is_last)
{
	struct hooked *hooked = (struct hooked *)waits;
	struct sweep sweep = { 0 };

	hooked->control->swept_ns = end_ns;
	list_threads(hooked, read_stack, &sweep);
	opd_outside_close(&hooked->outside);
	list_threads(hooked, count_wait, &sweep);
	if (is_last)
		hooked->control->since_ns = 0;
	op_for_each (stack, &sweep.stacks)
		free(stack->record);
	op_table_deinit(&sweep.stacks);
	op_table_deinit(&hooked->counted[1]);
	op_table_deinit(&hooked->worked);
	hooked->counted[1] = hooked->counted[0];
	hooked->counted[0] = sweep.counted;
	hooked->worked = sweep.worked;
}

static void start(struct opd_waits *waits)
{
	struct hooked *hooked = (struct hooked *)waits;

	for (size_t i = 0; i < OP_ARRAY_SIZE(hooked->counted); i++)
		op_table_clear(&hooked->counted[i]);
	op_table_clear(&hooked->worked);
	opd_wait_feed_switch(&hooked->feed, true);
	hooked->control->since_ns = hooked->control->swept_ns = op_clock_ns(CLOCK_MONOTONIC);
	list_threads(hooked, note_work, &hooked->worked);
}

static void stop(struct opd_waits *waits)
{
	((struct hooked *)waits)->control->since_ns = 0;
}

static void destroy(struct opd_waits *waits)
{
	struct hooked *hooked = (struct hooked *)waits;

	stop(waits);
	opd_wait_feed_deinit(&hooked->feed);
	for (size_t i = 0; i < OP_ARRAY_SIZE(hooked->counted); i++)
		op_table_deinit(&hooked->counted[i]);
	op_table_deinit(&hooked->worked);
	free(hooked);
}

/* For a quarter of a second of usual samples, at the highest rate. */
static size_t choose_ring_size(uint64_t period_ns)
{
	size_t size = period_ns < 4 * OP_MILLISECOND ? 4 * MIB : MIB;

	while (size > MIB && size * (size_t)sysconf(_SC_NPROCESSORS_ONLN) > ALL_RINGS_SIZE)
		size /= 2;
	return size;
}

struct op_error *opd_hooked_waits_create(const struct opd_waits_options *options,
					 struct opd_waits **ret)
{
	struct hooked *hooked = op_new(struct hooked);
	struct opd_wait_feed *feed = &hooked->feed;
	struct perf_event_attr attr = opd_notes_attr(&(struct perf_event_attr){ 0 });

	hooked->waits = (struct opd_waits){ start, stop, take, give_back, sweep, NULL, destroy };
	opd_wait_feed_init(feed, options, true);
	hooked->outside = (struct opd_outside){ feed->pipeline, options->sampler->stack_size };
	hooked->control = opd_wait_hooks_control(options->sampler->grant->wait_hooks);
	hooked->source =
		opd_pipeline_add_source(feed->pipeline, (struct opd_source){ decode, hooked });
	hooked->copies_stacks = options->sampler->unwind == OPD_UNWIND_DWARF;
	for (enum opd_wait_kind kind = 0; kind < OPD_WAIT_KINDS; kind++)
		hooked->lost_ns[kind] = hooked->control->lost_ns[kind];
	opd_wait_state_find_scheduler(&hooked->state, opd_pipeline_host(feed->pipeline));
	attr.config1 = OPD_OUTPUT_OF_WAITS;
	*ret = &hooked->waits;
	return opd_wait_feed_open(feed, &attr, choose_ring_size(feed->period_ns), MIB / 8);
}
