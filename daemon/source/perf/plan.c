#include "daemon/source/perf/plan.h"

#include "daemon/host/opener.h"
#include "daemon/source/bpf/source.h"
#include "daemon/source/perf/wakeup.h"
#include "libop/base/clock.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

#define FLAT_SAMPLE_SIZE 64
#define TYPICAL_CHAIN_SIZE 512
/* Of the part of a stack that is in use: most programs have less, and javac a little more. */
#define TYPICAL_NOTES_SIZE (12 * KIB)
/* The rate assumed for a counter with a fixed period: one event a cycle, at 3 GHz. */
#define EVENTS_A_SECOND (3 * OP_SECOND)
#define HIGHEST_RATE_HZ 100000
/* Above this, periods are shorter than tasks, and others should not pay for the interrupts. */
#define HIGHEST_SHARED_RATE_HZ 10000
/* The kernel's timer goes no faster. */
#define LEAST_CLOCK_PERIOD_NS 10000

/*
 * A round begins with cold caches, so it should have some dozens of samples for each CPU. But the
 * files and JIT maps of a process can be opened only while it lives.
 */
#define ROUND_SAMPLES 50
#define SHORTEST_ROUND_NS (100 * OP_MILLISECOND)
#define LONGEST_ROUND_NS (500 * OP_MILLISECOND)

/* A ring holds `span_ms` of its records, or more as rounds are longer, within these bounds. */
static const struct ring_rule {
	uint64_t span_ms;
	size_t least, usual_least, most;
	size_t most_in_all; /* over all CPUs, unless that takes it below `usual_least` */
} rules[OPD_RING_KINDS] = {
	[OPD_RING_TRACKING] = { 0, 16 * KIB, 128 * KIB, 1 * MIB, 32 * MIB },
	[OPD_RING_FLAT] = { 2000, 4 * KIB, 32 * KIB, 4 * MIB, 32 * MIB },
	[OPD_RING_STACKS] = { 250, 16 * KIB, 256 * KIB, 16 * MIB, 256 * MIB },
};

bool opd_attr_is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

uint64_t opd_attr_fixed_period(const struct perf_event_attr *attr)
{
	if (!opd_attr_is_clock(attr) || !attr->sample_period)
		return attr->freq ? 0 : attr->sample_period;
	return attr->freq ? OP_SECOND / attr->sample_freq : attr->sample_period;
}

static uint64_t expected_rate_hz(const struct perf_event_attr *attr)
{
	uint64_t period = OP_MAX(attr->sample_period, 1);

	if (attr->freq)
		return attr->sample_freq;
	if (opd_attr_is_clock(attr))
		return OP_SECOND / OP_MAX(period, LEAST_CLOCK_PERIOD_NS);
	return OP_MIN(EVENTS_A_SECOND / period, HIGHEST_RATE_HZ);
}

bool opd_events_suit_cpus(const struct op_event_list *events)
{
	op_for_each (event, &events->events)
		op_for_each (target, &event->targets) {
			const struct perf_event_attr *attr = &target->attr;

			/* With a fixed period, PEBS can write several records past the filter. */
			if ((!event->on_cores && !opd_attr_is_clock(attr)) ||
			    (attr->precise_ip && !attr->freq) ||
			    expected_rate_hz(attr) > HIGHEST_SHARED_RATE_HZ)
				return false;
		}
	return true;
}

static void add_stacks(struct opd_spec *spec, const struct opd_sampler_options *options,
		       const struct opd_machine *machine)
{
	uint32_t size = options->stack_size ? options->stack_size : OPD_DEFAULT_STACK_SIZE;
	struct perf_event_attr *attr = &spec->attr;

	spec->has_notes = machine->has_bpf && opd_attr_suits_bpf(attr);
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->exclude_callchain_kernel = attr->exclude_kernel;
	attr->sample_max_stack = machine->max_callchain;
	if (options->unwind != OPD_UNWIND_DWARF || !machine->regs_mask)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER;
	attr->sample_regs_user = machine->regs_mask;
	if (attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
	    attr->type != PERF_TYPE_BREAKPOINT)
		attr->sample_regs_user |= machine->extended_regs_mask;
	if (spec->has_notes)
		return;
	attr->sample_type |= PERF_SAMPLE_STACK_USER;
	attr->sample_stack_user = OP_MIN((size + 7) & ~7U, OPD_MAX_STACK_SIZE);
}

static void add_target(struct opd_plan *plan, const struct opd_sampler_options *options,
		       const struct opd_machine *machine, uint32_t event,
		       const struct op_event_target *target)
{
	struct opd_spec flat = {
		.attr = target->attr,
		.ring = OPD_RING_FLAT,
		.event = event,
		.cpus = target->cpus.count ? &target->cpus : NULL,
		.is_twin = options->stack_depth > 0,
	};

	flat.attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_CPU;
	/* Asked for its period, a software event with a fixed one samples every occurrence. */
	if (flat.attr.freq)
		flat.attr.sample_type |= PERF_SAMPLE_PERIOD;
	if (machine->features.cgroup)
		flat.attr.sample_type |= PERF_SAMPLE_CGROUP;
	/* This leaves out the interrupts that an idle CPU takes, too. Most PMUs refuse it. */
	flat.attr.exclude_idle = opd_attr_is_clock(&flat.attr) && !machine->knows_idle_routines;
	opd_attr_prepare(&flat.attr, &machine->features);
	op_vec_push(&plan->specs, flat);
	if (!options->stack_depth)
		return;

	struct opd_spec whole = flat;

	whole.ring = OPD_RING_STACKS;
	whole.is_twin = false;
	add_stacks(&whole, options, machine);
	op_vec_push(&plan->specs, whole);
	whole.is_prompt = true;
	if (plan->has_prompt_twins)
		op_vec_push(&plan->specs, whole);
}

static uint64_t choose_round_ns(const struct opd_plan *plan)
{
	uint64_t rate_hz = 1;

	op_for_each (spec, &plan->specs)
		if (spec->event != OP_NONE)
			rate_hz = OP_MAX(rate_hz, expected_rate_hz(&spec->attr));

	uint64_t round_ns = OP_MAX(ROUND_SAMPLES * OP_SECOND / rate_hz, SHORTEST_ROUND_NS);

	return OP_MIN(round_ns, LONGEST_ROUND_NS);
}

static size_t power_of_two_from(uint64_t size)
{
	size_t power = 1;

	while (power < size && power < 1024 * MIB)
		power *= 2;
	return power;
}

static void size_ring(struct opd_plan *plan, enum opd_ring_kind kind, size_t hint,
		      const struct opd_machine *machine)
{
	const struct ring_rule *rule = &rules[kind];
	uint64_t bytes_a_second = 0, record_size = 0;
	uint32_t last_event = OP_NONE;
	bool has_notes = false;

	op_for_each (spec, &plan->specs) {
		/* The targets of one event are on different CPUs. */
		if (spec->ring != kind || spec->event == last_event)
			continue;
		last_event = spec->event;
		record_size = FLAT_SAMPLE_SIZE + spec->attr.sample_stack_user +
			      (kind == OPD_RING_STACKS ? TYPICAL_CHAIN_SIZE : 0);
		if (spec->has_notes && spec->attr.sample_regs_user) {
			record_size += TYPICAL_NOTES_SIZE;
			has_notes = true;
		}
		bytes_a_second += record_size * expected_rate_hz(&spec->attr);
	}
	if (kind != OPD_RING_TRACKING && !record_size)
		return;

	/* A ring must hold two of its largest records. */
	if (has_notes)
		record_size = OPD_MAX_STACK_SIZE;

	size_t usual_least = has_notes ? (size_t)4 * OPD_BPF_WHOLE_STACK_SIZE : rule->usual_least;
	size_t least =
		power_of_two_from(OP_MAX(OP_MAX(rule->least, machine->page_size), 2 * record_size));
	uint64_t span_ms = rule->span_ms * plan->round_ns / SHORTEST_ROUND_NS;

	if (has_notes && machine->has_priority && plan->round_ns < LONGEST_ROUND_NS)
		span_ms = span_ms * 3 / 5;

	size_t size = span_ms ? power_of_two_from(bytes_a_second * span_ms / 1000) : rule->most;

	while (size > rule->most || size * machine->cpu_count > rule->most_in_all)
		size /= 2;
	size = hint ? power_of_two_from(hint) : OP_MAX(size, usual_least);
	plan->least_sizes[kind] = least;
	plan->ring_sizes[kind] = OP_MAX(size, least);
}

/* An early wake-up leaves most of the ring for the wait for a CPU, and reads what is in cache. */
static void set_watermarks(struct opd_plan *plan)
{
	op_for_each (spec, &plan->specs) {
		size_t part =
			plan->ring_sizes[spec->ring] / (plan->round_ns == LONGEST_ROUND_NS ? 2 : 4);

		if (spec->is_prompt) {
			spec->attr.wakeup_events = 1;
			continue;
		}
		spec->attr.watermark = 1;
		spec->attr.wakeup_watermark =
			spec->ring == OPD_RING_TRACKING ? OPD_TRACKING_WATERMARK : (uint32_t)part;
	}
}

void opd_plan_init(struct opd_plan *plan, const struct opd_sampler_options *options,
		   const struct opd_machine *machine)
{
	enum opd_ring_kind main_ring = options->stack_depth ? OPD_RING_STACKS : OPD_RING_FLAT;

	*plan = (struct opd_plan){ .watches_cpus = !opd_target_is_tasks(&options->target) ||
						   machine->may_watch_cpus };
	plan->has_prompt_twins =
		options->stack_depth && machine->may_have_readers && !plan->watches_cpus;
	op_vec_push(&plan->specs, { .attr = opd_tracking_attr(&machine->features),
				    .ring = OPD_RING_TRACKING,
				    .event = OP_NONE });
	for (uint32_t event = 0; event < options->events->events.count; event++)
		op_for_each (target, &options->events->events.items[event].targets)
			add_target(plan, options, machine, event, target);
	op_for_each (spec, &plan->specs) {
		spec->attr.inherit = !plan->watches_cpus;
		spec->attr.enable_on_exec = spec->attr.inherit &&
					    options->target.kind == OPD_TARGET_COMMAND &&
					    !spec->is_twin && !spec->is_prompt;
	}
	plan->round_ns = choose_round_ns(plan);
	for (enum opd_ring_kind kind = 0; kind < OPD_RING_KINDS; kind++)
		size_ring(plan, kind, kind == main_ring ? options->ring_size : 0, machine);
	set_watermarks(plan);
}

void opd_plan_deinit(struct opd_plan *plan)
{
	op_vec_deinit(&plan->specs);
}

bool opd_plan_shrink(struct opd_plan *plan)
{
	size_t *best = NULL, most_spare = 0;

	for (enum opd_ring_kind kind = 0; kind < OPD_RING_KINDS; kind++) {
		size_t *size = &plan->ring_sizes[kind];
		size_t spare = *size * KIB / rules[kind].usual_least;

		if (*size > plan->least_sizes[kind] && spare > most_spare) {
			most_spare = spare;
			best = size;
		}
	}
	if (!best)
		return false;
	*best /= 2;
	set_watermarks(plan);
	return true;
}
