#include "daemon/source/perf/losses.h"

#include "daemon/source/perf/skips.h"
#include "libop/base/clock.h"

/* Timers drift, and rings and counters are not read at one instant: this much is no loss. */
#define TOLERATED_SAMPLES 32
#define TOLERATED_SHARE 10 /* one in so many */
/* A hypervisor may hold a CPU for this long unreported; a modest timer then skips its ticks. */
#define TOLERATED_STALL_NS (250 * OP_MILLISECOND)
#define MODEST_PERIOD_NS 100000

struct event_total {
	const struct opd_spec *spec;
	struct opd_totals counted;
	uint64_t missed, skipped;
};

uint64_t opd_stretch_missed(const struct opd_stretch *stretch, const struct perf_event_attr *attr)
{
	uint64_t period = opd_attr_fixed_period(attr), value = stretch->counted.value;
	uint64_t taken = stretch->taken;

	if (!period)
		return 0;
	if (opd_attr_is_clock(attr)) {
		/* A clock counts in both modes, whichever it samples. */
		if (attr->exclude_kernel || attr->exclude_user)
			return 0;
		/* The timer's own work in waking an idle CPU passes for busy time. */
		if (stretch->idle_ns > value / 2)
			return 0;
		if (!attr->exclude_idle)
			taken -= OP_MIN(stretch->taken_idle, stretch->idle_ns / period);
		value = op_excess(value - stretch->idle_ns,
				  period >= MODEST_PERIOD_NS ? TOLERATED_STALL_NS : 0);
	}

	uint64_t due = value / period;
	uint64_t missed = op_excess(due, taken + stretch->counted.lost + stretch->counters);

	return missed > TOLERATED_SAMPLES + due / TOLERATED_SHARE ? missed : 0;
}

/*
 * By CPU, the time that a clock counts but may not sample: what the hypervisor took and, on a whole
 * CPU, that of the idle task and of interrupts that may have stopped it.
 */
static void read_idle_times(const struct opd_losses *losses, struct op_u64_vec *ret)
{
	bool has_idle = losses->target.kind == OPD_TARGET_SYSTEM || losses->samples_idle;

	losses->host->list_unused_times(losses->host->context, has_idle, ret);
}

static uint64_t idle_since_last(struct opd_percpu *percpu, const struct op_u64_vec *idle_times)
{
	uint64_t before = percpu->idle_ns;

	if (percpu->cpu >= idle_times->count)
		return UINT64_MAX;
	percpu->idle_ns = idle_times->items[percpu->cpu];
	return op_excess(percpu->idle_ns, before) + 2 * OPD_UNUSED_TIME_GRAIN_NS;
}

void opd_losses_resume(const struct opd_losses *losses, struct opd_percpu_vec *percpus)
{
	OP_AUTO_FREE struct op_u64_vec idle_times = { 0 };

	read_idle_times(losses, &idle_times);
	op_for_each (percpu, percpus)
		idle_since_last(percpu, &idle_times);
}

static void add_change(struct opd_counter *counter, struct opd_totals *sum)
{
	struct opd_totals now;

	if (!opd_totals_read(counter->fd, &now))
		return;
	sum->value += op_excess(now.value, counter->last.value);
	sum->enabled_ns += op_excess(now.enabled_ns, counter->last.enabled_ns);
	sum->running_ns += op_excess(now.running_ns, counter->last.running_ns);
	sum->lost += op_excess(now.lost, counter->last.lost);
	counter->last = now;
}

/* Records that came after the round but before the counters were read are no shortfall. */
static uint64_t unread_samples(const struct opd_percpu *percpu)
{
	uint64_t bytes = 0;

	for (enum opd_ring_kind kind = OPD_RING_FLAT; kind < OPD_RING_KINDS; kind++)
		bytes += opd_ring_unread(&percpu->rings[kind]);
	return bytes / OPD_LEAST_SAMPLE_SIZE;
}

/*
 * A ring holds at least two of its largest records, so one that stayed two thirds empty refused
 * none.
 */
static bool may_have_overflowed(struct opd_percpu *percpu)
{
	bool may = false;

	for (enum opd_ring_kind kind = OPD_RING_FLAT; kind < OPD_RING_KINDS; kind++) {
		const struct opd_ring *ring = &percpu->rings[kind];

		may |= OP_MAX(percpu->most_used[kind], opd_ring_unread(ring)) > ring->size / 3;
		percpu->most_used[kind] = 0;
	}
	return may;
}

static void settle_percpu(const struct opd_losses *losses, struct opd_percpu *percpu,
			  uint64_t idle_ns, struct event_total totals[OP_MAX_EVENTS],
			  struct event_total *tracking)
{
	bool follows_tasks = losses->follows_tasks;
	/* A CPU's counter also counts what strangers do, for which no sample is due. */
	bool counts_strangers = !follows_tasks && opd_target_is_tasks(&losses->target);
	struct opd_stretch stretches[OP_MAX_EVENTS] = { 0 };
	uint64_t skipped[OP_MAX_EVENTS] = { 0 };
	bool overflowed = may_have_overflowed(percpu);

	if (losses->skips)
		opd_skips_take(losses->skips, percpu->cpu, skipped);
	op_for_each (counter, &percpu->counters) {
		uint32_t event = counter->spec->event;

		add_change(counter,
			   event == OP_NONE ? &tracking->counted : &stretches[event].counted);
		(event == OP_NONE ? tracking : &totals[event])->spec = counter->spec;
	}
	for (size_t event = 0; event < OP_MAX_EVENTS; event++) {
		struct opd_stretch *stretch = &stretches[event];
		struct opd_totals *sum = &totals[event].counted;

		if (!totals[event].spec)
			continue;
		stretch->taken = percpu->taken[event] + unread_samples(percpu) + skipped[event];
		totals[event].skipped += skipped[event];
		stretch->idle_ns = idle_ns;
		stretch->counters = follows_tasks ? losses->tasks : 1;
		stretch->taken_idle = percpu->taken_idle[event];
		percpu->taken[event] = percpu->taken_idle[event] = 0;
		if (losses->counts_losses && !percpu->may_overlap && !counts_strangers)
			totals[event].missed +=
				opd_stretch_missed(stretch, &totals[event].spec->attr);
		/* At high rates the kernel also counts losses while its ring has room. */
		*(overflowed ? &sum->lost : &totals[event].missed) += stretch->counted.lost;
		sum->running_ns += stretch->counted.running_ns;
		/* A task's counter on one CPU is enabled while the task runs on any. */
		sum->enabled_ns = follows_tasks ?
					  OP_MAX(sum->enabled_ns, stretch->counted.enabled_ns) :
					  sum->enabled_ns + stretch->counted.enabled_ns;
	}
	op_table_clear(&percpu->owners);
}

static void tally(struct opd_streams *streams, const struct opd_spec *spec, enum op_counter counter,
		  uint64_t value)
{
	if (value)
		opd_streams_tally(streams, spec->stream, counter, value);
}

static void tally_event(struct opd_streams *streams, const struct event_total *total)
{
	const struct opd_totals *counted = &total->counted;
	bool shares_counters = total->spec->attr.type != PERF_TYPE_SOFTWARE;
	/* The counters are read one after another, so a tiny difference is no multiplexing. */
	bool multiplexed = shares_counters && op_excess(counted->enabled_ns, counted->running_ns) >
						      counted->enabled_ns / 200;

	tally(streams, total->spec, OP_KERNEL_LOST, counted->lost);
	tally(streams, total->spec, OP_KERNEL_MISSED, total->missed);
	tally(streams, total->spec, OP_KERNEL_SKIPPED, total->skipped);
	tally(streams, total->spec, OP_TIME_RUNNING_NS, counted->running_ns);
	tally(streams, total->spec, OP_TIME_ENABLED_NS,
	      multiplexed ? counted->enabled_ns : counted->running_ns);
}

void opd_losses_settle(struct opd_losses *losses, struct opd_percpu *percpus, size_t percpu_count,
		       struct opd_streams *streams)
{
	struct event_total totals[OP_MAX_EVENTS] = { 0 }, tracking = { 0 };
	OP_AUTO_FREE struct op_u64_vec idle_times = { 0 };

	read_idle_times(losses, &idle_times);
	for (size_t i = 0; i < percpu_count; i++)
		settle_percpu(losses, &percpus[i], idle_since_last(&percpus[i], &idle_times),
			      totals, &tracking);
	for (size_t event = 0; event < OP_MAX_EVENTS; event++) {
		if (totals[event].spec)
			tally_event(streams, &totals[event]);
		losses->lost[event] +=
			totals[event].counted.lost + totals[event].missed + totals[event].skipped;
	}
	if (tracking.spec)
		tally(streams, tracking.spec, OP_RECORDS_LOST, tracking.counted.lost);
	losses->tasks = op_excess(losses->tasks, losses->exits);
	losses->exits = 0;
}
