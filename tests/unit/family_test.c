/* Whose records are used, which events watch whole CPUs, and what the account is told. */
#include "daemon/host/linux.h"
#include "daemon/source/perf/family.h"
#include "daemon/source/perf/plan.h"
#include "libop/base/clock.h"
#include "tests/unit/test.h"

enum { COMMAND = 10 };

static bool admits(struct opd_family *family, uint32_t type, int32_t pid)
{
	return opd_family_admit(family, &(struct opd_record){ type, .pid = pid, .tid = pid });
}

static bool forks(struct opd_family *family, int32_t pid, int32_t parent)
{
	return opd_family_admit(
		family, &(struct opd_record){ PERF_RECORD_FORK, .time_ns = INT64_MAX, .pid = pid,
					      .tid = pid, .parent = { parent, parent } });
}

TEST(only_the_familys_records_are_admitted_and_a_reused_pid_is_a_strangers)
{
	struct opd_family family = { &opd_linux_host, .target = { OPD_TARGET_COMMAND, COMMAND } };
	struct opd_record exec = { PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, .pid = COMMAND };

	opd_family_start(&family);
	assert_false(admits(&family, PERF_RECORD_SAMPLE, COMMAND));
	assert_true(opd_family_admit(&family, &exec));
	assert_true(admits(&family, PERF_RECORD_SAMPLE, COMMAND));
	assert_true(forks(&family, 11, COMMAND) && forks(&family, 12, 11));
	assert_false(forks(&family, 21, 20));
	assert_true(admits(&family, PERF_RECORD_MMAP, 12));
	assert_false(admits(&family, PERF_RECORD_MMAP, 21));
	assert_false(admits(&family, PERF_RECORD_SAMPLE, 0));
	assert_true(admits(&family, PERF_RECORD_EXIT, 12));
	assert_true(admits(&family, PERF_RECORD_SAMPLE, 12));
	assert_false(forks(&family, 12, 20));
	assert_false(admits(&family, PERF_RECORD_SAMPLE, 12));
	opd_family_deinit(&family);
}

struct clocks {
	uint64_t now_ms, cpu_ms;
	bool has_gone;
};

static uint64_t fake_now_ns(void *clocks)
{
	return ((struct clocks *)clocks)->now_ms * OP_MILLISECOND;
}

static bool fake_cpu_time(void *context, int32_t pid OP_UNUSED, uint64_t *ret)
{
	const struct clocks *clocks = context;

	if (!clocks->has_gone)
		*ret = clocks->cpu_ms * OP_MILLISECOND;
	return !clocks->has_gone;
}

static void exits(struct opd_family *family, int32_t tid, uint64_t time_ms)
{
	opd_family_admit(family, &(struct opd_record){ PERF_RECORD_EXIT,
						       .time_ns = time_ms * OP_MILLISECOND,
						       .pid = COMMAND, .tid = tid });
}

TEST(a_process_used_at_most_its_clock_and_what_exited_threads_could_add)
{
	struct clocks clocks = { .now_ms = 5000, .cpu_ms = 3000 };
	struct opd_host host = { .context = &clocks,
				 .now_ns = fake_now_ns,
				 .cpu_time = fake_cpu_time };
	struct opd_family family = { &host, .trusts_tracking = true };

	assert_true(forks(&family, COMMAND, 1));

	const struct opd_member *member = opd_family_find(&family, COMMAND);

	assert_int_equal(opd_member_most_cpu_ns(member), UINT64_MAX);
	opd_family_measure(&family, false);
	exits(&family, 11, 4000);
	assert_int_equal(opd_member_most_cpu_ns(member), 3000 * OP_MILLISECOND);
	exits(&family, 12, 5020);
	assert_int_equal(opd_member_most_cpu_ns(member), 3030 * OP_MILLISECOND);

	clocks = (struct clocks){ .now_ms = 5100, .cpu_ms = 3110 };
	opd_family_measure(&family, false);
	clocks = (struct clocks){ .now_ms = 5200, .has_gone = true };
	opd_family_measure(&family, false);
	exits(&family, COMMAND, 5150);
	assert_int_equal(opd_member_most_cpu_ns(member), 3170 * OP_MILLISECOND);
	opd_family_deinit(&family);
}

static bool suits_cpus(struct perf_event_attr attr)
{
	struct op_event_target target = { .attr = attr };
	struct op_event event = { .targets = { &target, 1 },
				  .on_cores = attr.type == PERF_TYPE_HARDWARE };

	return opd_events_suit_cpus(&(struct op_event_list){ .events = { &event, 1 } });
}

TEST(timers_and_counters_watch_cpus_unless_strangers_would_pay_dearly)
{
	struct perf_event_attr timer = { PERF_TYPE_SOFTWARE, .sample_period = OP_MILLISECOND };
	struct perf_event_attr faults = timer;

	faults.config = PERF_COUNT_SW_PAGE_FAULTS;
	assert_true(suits_cpus(timer));
	assert_true(suits_cpus((struct perf_event_attr){ .freq = 1, .sample_freq = 999 }));
	assert_false(suits_cpus((struct perf_event_attr){ .freq = 1, .sample_freq = 50000 }));
	assert_false(suits_cpus(faults));
}

static int64_t no_offset(void *context OP_UNUSED)
{
	return 0;
}

static const struct opd_host bare_host = { .wall_offset_ns = no_offset };

static struct op_pack *finish(struct opd_pipeline *pipeline)
{
	opd_pipeline_release(pipeline, UINT64_MAX);
	return opd_batch_finish(opd_pipeline_take(pipeline, UINT64_MAX));
}

TEST(what_the_pmu_dropped_is_tallied_though_the_source_counts_its_own_losses)
{
	OP_AUTO(opd_pipeline) *pipeline =
		opd_pipeline_create(&(struct opd_pipeline_options){ .host = &bare_host });
	OP_CLEANUP(opd_streams_deinit) struct opd_streams streams = { 0 };
	struct opd_stream_options stream = { &(struct perf_event_attr){ 0 },
					     &(struct op_event_info){ .name = "cycles" },
					     .counts_own_losses = true };
	const struct {
		struct perf_event_header header;
		uint64_t words[2];
	} records[] = { { { PERF_RECORD_LOST, .size = sizeof(*records) }, { 1, 100 } },
			{ { PERF_RECORD_LOST_SAMPLES, .size = sizeof(*records) }, { 7 } } };

	opd_streams_init(&streams, pipeline);
	opd_streams_queue(&streams, opd_streams_add(&streams, &stream), records, sizeof(records));

	OP_AUTO(op_pack) *pack = finish(pipeline);

	assert_int_equal(op_pack_total(pack, OP_NONE, OP_KERNEL_LOST), 7);
}

TEST(an_old_kernel_gets_a_note_for_each_thing_that_it_lacks)
{
	OP_AUTO(opd_pipeline) *pipeline =
		opd_pipeline_create(&(struct opd_pipeline_options){ .host = &bare_host });

	opd_features_note(&(struct opd_features){ .cgroup = true, .openat2 = true }, pipeline);

	OP_AUTO(op_pack) *recent = finish(pipeline);

	opd_features_note(&(struct opd_features){ 0 }, pipeline);

	OP_AUTO(op_pack) *old = finish(pipeline);

	assert_int_equal(recent->notes.count, 0);
	assert_int_equal(old->notes.count, 2);
	assert_non_null(strstr(old->notes.items[0].text, "cgroup id"));
	assert_non_null(strstr(old->notes.items[1].text, "openat2"));
}

TEST(nothing_is_asked_for_that_would_leak_into_other_recorders)
{
	struct perf_event_attr leaky = opd_tracking_attr(&(struct opd_features){ 0 });
	struct perf_event_attr sound = opd_tracking_attr(&(struct opd_features){ .ksymbol = true });

	assert_false(leaky.build_id || leaky.ksymbol || leaky.bpf_event || leaky.text_poke);
	assert_true(sound.ksymbol && !sound.build_id);
}

TEST(idle_routines_are_found_in_kallsyms)
{
	char text[] = "1000 t do_idle.constprop.0\n1000 t alias\n1100 T idle_cpu\n"
		      "2000 t __pfx_pv_native_safe_halt\n2010 T pv_native_safe_halt\n"
		      "2040 T handle_softirqs\n3000 T __cpuidle_text_start\n3010 t intel_idle\n"
		      "3400 T __cpuidle_text_end\n9000 t do_idle\t[other]\n9100 t next\t[other]\n";
	OP_AUTO_FCLOSE FILE *file = fmemopen(text, strlen(text), "r");
	OP_AUTO_FREE struct opd_kernel_region_vec found = { 0 };
	const uint64_t bounds[][2] = { { 0x1000, 0x1100 }, { 0x2010, 0x2040 }, { 0x3000, 0x3400 } };

	opd_parse_idle_routines(file, &found);
	assert_int_equal(found.count, OP_ARRAY_SIZE(bounds));
	for (size_t i = 0; i < OP_ARRAY_SIZE(bounds); i++)
		assert_true(found.items[i].start == bounds[i][0] &&
			    found.items[i].end == bounds[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			only_the_familys_records_are_admitted_and_a_reused_pid_is_a_strangers),
		cmocka_unit_test(
			a_process_used_at_most_its_clock_and_what_exited_threads_could_add),
		cmocka_unit_test(timers_and_counters_watch_cpus_unless_strangers_would_pay_dearly),
		cmocka_unit_test(
			what_the_pmu_dropped_is_tallied_though_the_source_counts_its_own_losses),
		cmocka_unit_test(an_old_kernel_gets_a_note_for_each_thing_that_it_lacks),
		cmocka_unit_test(nothing_is_asked_for_that_would_leak_into_other_recorders),
		cmocka_unit_test(idle_routines_are_found_in_kallsyms),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
