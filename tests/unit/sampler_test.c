/* The parts of the live sampler that need no kernel: rings, plans, counters and losses. */
#include "daemon/host/host.h"
#include "daemon/source/bpf/gaps.h"
#include "daemon/source/bpf/source.h"
#include "daemon/source/perf/losses.h"
#include "libop/base/clock.h"
#include "tests/unit/test.h"

#define RING_SIZE 4096
#define MIB ((size_t)1 << 20)

/* A ring that the test writes to, as the kernel would. */
struct fake_ring {
	struct perf_event_mmap_page control;
	uint64_t words[RING_SIZE / 8];
};

static struct opd_ring ring_over(struct fake_ring *fake)
{
	return (struct opd_ring){ .control = &fake->control,
				  .data = (uint8_t *)fake->words,
				  .size = RING_SIZE };
}

static bool write_record(struct fake_ring *fake, uint32_t type, const uint64_t *body, size_t count)
{
	struct perf_event_header header = { type, PERF_RECORD_MISC_USER,
					    (uint16_t)(8 + 8 * count) };
	uint64_t at = fake->control.data_head / 8;

	if (fake->control.data_head + header.size - fake->control.data_tail >= RING_SIZE)
		return false;
	memcpy(&fake->words[at++ % OP_ARRAY_SIZE(fake->words)], &header, sizeof(header));
	for (size_t i = 0; i < count; i++)
		fake->words[at++ % OP_ARRAY_SIZE(fake->words)] = body[i];
	fake->control.data_head += header.size;
	return true;
}

/* Each record is filled with its number. Returns the number of the next. */
static uint64_t check_run(struct opd_ring_run run, uint64_t number)
{
	for (const struct perf_event_header *header; (header = opd_ring_run_next(&run)); number++)
		for (size_t word = 1; word < header->size / 8U; word++)
			assert_int_equal(((const uint64_t *)header)[word], number);
	assert_int_equal(run.size, 0);
	return number;
}

TEST(every_record_comes_once_and_whole_wherever_the_ring_wraps)
{
	struct fake_ring fake = { 0 };
	struct opd_ring ring = ring_over(&fake);
	uint64_t seed = 1, written = 0, read = 0, body[100];
	size_t joined = 0;

	for (int round = 0; round < 2000; round++) {
		for (uint64_t left = test_random(&seed, 12); left; left--) {
			for (size_t i = 0; i < OP_ARRAY_SIZE(body); i++)
				body[i] = written;
			written += write_record(&fake, PERF_RECORD_SAMPLE, body,
						test_random(&seed, OP_ARRAY_SIZE(body)));
		}
		size_t size = opd_ring_take(&ring);

		joined += ring.runs[1].size > 0;
		for (size_t i = 0; i < OPD_RING_RUNS; i++)
			read = check_run(ring.runs[i], read);
		assert_int_equal(opd_ring_give_back(&ring), size);
		assert_int_equal(read, written);
	}
	assert_true(joined > 100);
	op_vec_deinit(&ring.joined);
}

struct planned {
	struct op_event_target targets[2];
	struct op_event event;
	struct op_event_list list;
	struct opd_plan plan;
};

static const struct perf_event_attr timer = { .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_CPU_CLOCK,
					      .sample_period = OP_MILLISECOND };

static void plan_for(struct planned *planned, struct perf_event_attr attr,
		     struct opd_sampler_options options, size_t cpu_count)
{
	struct opd_machine machine = {
		{ true, true, true, true }, cpu_count, 4096, 127, .regs_mask = 0xff
	};

	planned->targets[0].attr = planned->targets[1].attr = attr;
	planned->event.targets.items = planned->targets;
	planned->event.targets.count = planned->targets[1].cpus.count ? 2 : 1;
	planned->list.events.items = &planned->event;
	planned->list.events.count = 1;
	options.events = &planned->list;
	opd_plan_deinit(&planned->plan);
	opd_plan_init(&planned->plan, &options, &machine);
}

static size_t ring_total(const struct opd_plan *plan)
{
	return plan->ring_sizes[OPD_RING_TRACKING] + plan->ring_sizes[OPD_RING_FLAT] +
	       plan->ring_sizes[OPD_RING_STACKS];
}

TEST(rings_fit_their_budget_on_few_cpus_and_on_many)
{
	const struct opd_sampler_options flat = { 0 }, stacks = { .stack_depth = 100 };
	struct planned planned = { 0 };

	plan_for(&planned, timer, flat, 2);
	assert_in_range(2 * ring_total(&planned.plan), MIB, 3 * MIB);
	plan_for(&planned, timer, stacks, 2);
	assert_in_range(2 * ring_total(&planned.plan), 16 * MIB, 36 * MIB);
	plan_for(&planned, timer, flat, 256);
	assert_in_range(256 * ring_total(&planned.plan), 32 * MIB, 64 * MIB);
	plan_for(&planned, timer, stacks, 256);
	assert_in_range(256 * ring_total(&planned.plan), 64 * MIB, 320 * MIB);
	opd_plan_deinit(&planned.plan);
}

TEST(rings_shrink_to_what_any_user_may_lock_and_still_hold_samples)
{
	struct planned planned = { 0 };
	struct opd_plan *plan = &planned.plan;

	plan_for(&planned, timer, (struct opd_sampler_options){ .stack_depth = 100 }, 2);
	while (ring_total(plan) > MIB / 2)
		assert_true(opd_plan_shrink(plan));
	assert_true(plan->ring_sizes[OPD_RING_TRACKING] >= MIB / 8);
	while (opd_plan_shrink(plan))
		continue;
	assert_true(plan->ring_sizes[OPD_RING_STACKS] / 2 > OPD_DEFAULT_STACK_SIZE);
	op_for_each (spec, &plan->specs)
		assert_in_range(spec->attr.wakeup_watermark, 1, plan->ring_sizes[spec->ring] / 2);
	opd_plan_deinit(plan);
}

TEST(each_kind_of_core_gets_the_event_and_a_twin_that_exec_does_not_enable)
{
	uint32_t big = 0, small = 1;
	struct planned planned = { .targets = { { .cpus = { &big, 1 } },
						{ .cpus = { &small, 1 } } } };
	struct perf_event_attr cycles = { .freq = 1, .sample_freq = 999, .exclude_kernel = 1 };
	struct opd_sampler_options options = { { OPD_TARGET_COMMAND }, .stack_depth = 100 };
	unsigned seen = 0;

	plan_for(&planned, cycles, options, 2);
	op_for_each (spec, &planned.plan.specs) {
		bool has_stack = spec->attr.sample_type & PERF_SAMPLE_STACK_USER;

		assert_true(spec->attr.inherit && spec->attr.use_clockid &&
			    !spec->attr.exclude_idle);
		assert_int_equal(spec->attr.enable_on_exec, !spec->is_twin);
		if (spec->event == OP_NONE)
			continue;
		assert_int_equal(has_stack, !spec->is_twin);
		assert_int_equal(has_stack, spec->attr.exclude_callchain_kernel);
		assert_true(spec->attr.sample_type & PERF_SAMPLE_PERIOD);
		seen |= 1U << (2 * spec->cpus->items[0] + has_stack);
	}
	assert_int_equal(seen, 0xf);
	opd_plan_deinit(&planned.plan);
}

static int64_t no_offset(void *context OP_UNUSED)
{
	return 0;
}

static void write_sample(struct fake_ring *fake, uint64_t id, uint64_t tid)
{
	const uint64_t body[] = { id, 0x1000, 5 | tid << 32, fake->control.data_head + 1, 0, 0 };

	assert_true(write_record(fake, PERF_RECORD_SAMPLE, body, OP_ARRAY_SIZE(body)));
}

static uint64_t take_samples(struct opd_percpu *percpu, struct opd_streams *streams)
{
	struct opd_pipeline *pipeline = streams->pipeline;

	opd_percpu_take_samples(percpu, streams);
	opd_pipeline_release(pipeline, UINT64_MAX);
	opd_ring_give_back(&percpu->rings[OPD_RING_FLAT]);

	OP_AUTO(op_pack) *pack = opd_batch_finish(opd_pipeline_take(pipeline, UINT64_MAX));

	return op_pack_total(pack, OP_NONE, OP_RECEIVED);
}

TEST(a_thread_with_two_counters_is_counted_by_one)
{
	const struct opd_host host = { .wall_offset_ns = no_offset };
	OP_AUTO(opd_pipeline) *pipeline =
		opd_pipeline_create(&(struct opd_pipeline_options){ .host = &host });
	struct fake_ring fake = { 0 };
	struct opd_percpu percpu = { .rings[OPD_RING_FLAT] = ring_over(&fake),
				     .may_overlap = true };
	struct planned planned = { 0 };
	OP_CLEANUP(opd_streams_deinit) struct opd_streams streams = { 0 };

	opd_streams_init(&streams, pipeline);
	plan_for(&planned, timer, (struct opd_sampler_options){ 0 }, 1);

	const struct opd_spec *spec = &planned.plan.specs.items[1];
	uint32_t stream = opd_streams_add(
		&streams,
		&(struct opd_stream_options){
			.attr = &spec->attr, .event = &(struct op_event_info){ .name = "timer" } });

	for (uint64_t id = 1; id <= 2; id++) {
		op_table_id(&percpu.counters, spec,
			    { .id = id, .spec = spec, .task = (pid_t)(4 + id) });
		opd_streams_add_id(&streams, stream, id);
	}
	for (int turn = 0; turn < 10; turn++) {
		write_sample(&fake, 1, 5);
		write_sample(&fake, 1, 6);
		write_sample(&fake, 2, 6);
	}
	assert_int_equal(take_samples(&percpu, &streams), 20);
	assert_int_equal(percpu.taken[0], 20);

	/* A new thread with that number may have only the other. */
	opd_percpu_forget_thread(&percpu, 6);
	write_sample(&fake, 2, 6);
	assert_int_equal(take_samples(&percpu, &streams), 1);
	op_table_deinit(&percpu.counters);
	op_table_deinit(&percpu.owners);
	opd_plan_deinit(&planned.plan);
}

TEST(stacks_are_shed_for_longer_while_overload_lasts)
{
	struct opd_percpu percpu = { .rings[OPD_RING_STACKS].size = RING_SIZE };
	uint64_t now_ns = OP_SECOND, spans_ns[3];

	opd_percpu_regulate(&percpu, RING_SIZE / 2, now_ns);
	assert_int_equal(percpu.shed_until_ns, 0);
	for (size_t spell = 0; spell < OP_ARRAY_SIZE(spans_ns); spell++) {
		now_ns += spell == 2 ? OP_MINUTE : OP_MILLISECOND;
		opd_percpu_regulate(&percpu, RING_SIZE - 8, now_ns);
		opd_percpu_regulate(&percpu, 0, now_ns + 1);
		assert_true(percpu.shed_until_ns > now_ns);
		spans_ns[spell] = percpu.shed_until_ns - now_ns;
		now_ns = percpu.shed_until_ns;
		opd_percpu_regulate(&percpu, 0, now_ns);
		assert_int_equal(percpu.shed_until_ns, 0);
	}
	assert_true(spans_ns[1] > spans_ns[0]);
	assert_int_equal(spans_ns[2], spans_ns[0]);
}

static uint64_t missed(struct opd_stretch stretch, struct perf_event_attr attr)
{
	stretch.counted.value = 10 * OP_SECOND;
	return opd_stretch_missed(&stretch, &attr);
}

TEST(samples_are_called_missed_only_beyond_doubt)
{
	struct perf_event_attr user_timer = timer;

	user_timer.exclude_kernel = 1;
	assert_int_equal(missed((struct opd_stretch){ .taken = 4000, .counters = 1 }, timer), 5749);
	assert_int_equal(opd_stretch_missed(&(struct opd_stretch){ .counted.value = OP_SECOND / 2,
								   .taken = 300 },
					    &timer),
			 0);
	assert_int_equal(missed((struct opd_stretch){ .taken = 9500 }, timer), 0);
	assert_int_equal(missed((struct opd_stretch){ .taken = 4000, .counted.lost = 6000 }, timer),
			 0);
	assert_int_equal(missed((struct opd_stretch){ .taken = 4000, .counters = 6000 }, timer), 0);
	assert_int_equal(
		missed((struct opd_stretch){ .taken = 6000, .idle_ns = 4 * OP_SECOND }, timer), 0);
	assert_int_equal(missed((struct opd_stretch){ .idle_ns = 9 * OP_SECOND }, timer), 0);
	assert_int_equal(missed((struct opd_stretch){ 0 }, user_timer), 0);
	assert_int_equal(missed((struct opd_stretch){ 0 },
				(struct perf_event_attr){ .freq = 1, .sample_freq = 999 }),
			 0);
}

static void add_gaps(struct opd_bpf_gaps *gaps, unsigned count, uint64_t length_us)
{
	for (unsigned i = 0; i < count; i++)
		opd_bpf_count_gap(gaps, length_us * 1000, OP_MILLISECOND, 2);
}

TEST(a_stall_is_not_taken_for_skipped_samples_though_it_lasts_whole_periods)
{
	struct opd_bpf_gaps gaps = { 0 }, long_gaps = { 0 };

	add_gaps(&gaps, 50, 2010);
	add_gaps(&gaps, 10, 3990);
	add_gaps(&gaps, 1, 100500);
	add_gaps(&gaps, 1, 101000);
	assert_int_equal(gaps.samples[2], 50 + 10 * 3);
	assert_int_equal(gaps.even, 60);
	assert_int_equal(gaps.uneven, 1);

	add_gaps(&long_gaps, 20, 101000);
	assert_int_equal(long_gaps.samples[2], 19 * 100);
}

TEST(no_bpf_runs_on_a_kernel_that_it_can_freeze)
{
	static const struct utsname freezing[] = {
		{ .release = "5.19.0-50-generic", .version = "#50-Ubuntu SMP" },
		{ .release = "6.0.18-300.fc37.x86_64" },
		{ .release = "6.1.35-1.amzn2023.x86_64" },
		{ .release = "6.1.0-9-amd64", .version = "#1 SMP Debian 6.1.27-1 (2023-05-08)" },
		{ .release = "6.2.0-39-generic", .version = "#40~22.04.1-Ubuntu SMP" },
		{ .release = "6.3.9" },
	};
	static const struct utsname sound[] = {
		{ .release = "5.15.0-91-generic", .version = "#101-Ubuntu SMP" },
		{ .release = "6.1.36" },
		{ .release = "6.1.0-18-arm64", .version = "#1 SMP Debian 6.1.76-1 (2024-02-01)" },
		{ .release = "6.3.10" },
		{ .release = "6.4.0" },
		{ .release = "6.12.1" },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(freezing); i++)
		assert_true(opd_bpf_may_deadlock(&freezing[i]));
	for (size_t i = 0; i < OP_ARRAY_SIZE(sound); i++)
		assert_false(opd_bpf_may_deadlock(&sound[i]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_record_comes_once_and_whole_wherever_the_ring_wraps),
		cmocka_unit_test(rings_fit_their_budget_on_few_cpus_and_on_many),
		cmocka_unit_test(rings_shrink_to_what_any_user_may_lock_and_still_hold_samples),
		cmocka_unit_test(
			each_kind_of_core_gets_the_event_and_a_twin_that_exec_does_not_enable),
		cmocka_unit_test(a_thread_with_two_counters_is_counted_by_one),
		cmocka_unit_test(stacks_are_shed_for_longer_while_overload_lasts),
		cmocka_unit_test(samples_are_called_missed_only_beyond_doubt),
		cmocka_unit_test(
			a_stall_is_not_taken_for_skipped_samples_though_it_lasts_whole_periods),
		cmocka_unit_test(no_bpf_runs_on_a_kernel_that_it_can_freeze),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
