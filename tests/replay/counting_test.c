/* What is stored of samples once they are placed: contexts, weights, time and the account. */
#include "daemon/collect/dropped.h"
#include "libop/base/buf.h"
#include "libop/base/clock.h"
#include "tests/replay/scenario.h"
#include "tests/unit/test.h"

#define APP "exec 10 app; mmap 10 1000 2000 0 /bin/app;"

static uint64_t total(const struct op_pack *pack, enum op_counter counter)
{
	return op_pack_total(pack, OP_NONE, counter);
}

TEST(every_sample_is_stored_or_has_a_reason)
{
	char *filter[] = { "/lib/*.so" };
	struct replay_options options = { .collect.image_filter = { filter, 1, 1 } };
	OP_AUTO(op_pack) *pack = replay(APP "mmap 10 5000 6000 0 /lib/a.so; user 10 5010 4;"
					    "user 10 1010 3; kernel 0 ffffffff81000010 2; throttle",
					&options);

	assert_int_equal(total(pack, OP_STORED), 4);
	assert_int_equal(total(pack, OP_DROPPED_FILTERED), 3);
	assert_int_equal(total(pack, OP_DROPPED_IDLE), 2);
	assert_int_equal(total(pack, OP_THROTTLES), 1);
}

TEST(an_idle_cpus_interrupts_are_kept_and_its_idling_is_not)
{
	const char *scenario = "kernel 0 ffffffff81000010 5; kernel 0 ffffffff81000200 3; throttle";
	struct replay_options options = { .knows_idle_routines = true };
	OP_AUTO(op_pack) *pack = replay(scenario, &options);
	OP_AUTO_FREE char *summary = replay_summary(pack);

	assert_string_equal(summary, "[swapper] kallsyms+ffffffff81000200 3");
	assert_int_equal(total(pack, OP_DROPPED_IDLE), 5);
	assert_int_equal(total(pack, OP_THROTTLES), 0);
	options.in_pid_namespace = true;

	OP_AUTO(op_pack) *within = replay(scenario, &options);

	assert_int_equal(total(within, OP_DROPPED_IDLE), 5);
	assert_int_equal(total(within, OP_STORED), 3);
}

TEST(processes_outside_the_pid_namespace_lend_each_other_no_names)
{
	OP_AUTO(op_pack) *pack = replay(
		APP "exec 0 one; mmap 0 1000 2000 0 /bin/one; exec 0 two;"
		    "mmap 0 1000 2000 0 /bin/two; user 0 1010 3; kernel 0 ffffffff81000010 2;"
		    "user 10 1010",
		&(struct replay_options){ .in_pid_namespace = true });
	OP_AUTO_FREE char *summary = replay_summary(pack);

	assert_null(strstr(summary, "two"));
	assert_non_null(strstr(summary, "[outside] [outside]+0 3"));
	assert_int_equal(total(pack, OP_STORED), 6);
	assert_int_equal(total(pack, OP_UNKNOWN_OUTSIDE), 3);
	assert_int_equal(pack->notes.count, 1);
}

TEST(periods_are_summed)
{
	OP_AUTO(op_pack) *pack = replay(APP "period 3; user 10 1010 2; period 1000; user 10 1010",
					&(struct replay_options){ 0 });

	assert_int_equal(pack->counts.count, 1);
	assert_int_equal(pack->counts.items[0].period, 1006);
}

TEST(threads_and_cpus_are_apart_only_on_request)
{
	const char *scenario = APP "cgroup 5 /web; fork 10/11 10; user 10 1010; user 10/11 1010;"
				   "cpu 1; user 10/11 1010";
	OP_AUTO(op_pack) *joined = replay(scenario, &(struct replay_options){ 0 });
	OP_AUTO(op_pack) *apart =
		replay(scenario, &(struct replay_options){ .collect = { true, true } });

	assert_int_equal(joined->contexts.count, 1);
	assert_string_equal(joined->contexts.items[0].cgroup, "/web");
	assert_int_equal(apart->contexts.count, 3);
	assert_int_equal(apart->contexts.items[2].tid, 11);
	assert_int_equal(apart->contexts.items[2].cpu, 1);
}

TEST(too_many_contexts_and_regions_overflow_visibly)
{
	OP_AUTO_BUF scenario = { 0 };

	op_buf_puts(&scenario, APP);
	for (unsigned i = 1; i <= 17000; i++)
		op_buf_printf(&scenario,
			      "comm 10 t%u; mmap 10 %x000 %x800 0 //anon; user 10 %x000;", i,
			      16 + i, 16 + i, 16 + i);

	OP_AUTO(op_pack) *pack = replay(op_buf_text(&scenario), &(struct replay_options){ 0 });

	assert_int_equal(total(pack, OP_STORED), 17000);
	assert_int_equal(total(pack, OP_OVERFLOW_CONTEXT), 17000 - 16384);
	assert_int_equal(total(pack, OP_OVERFLOW_ANON), 17000 - 4096);
	assert_string_equal(pack->contexts.items[16384].application, OP_OVERFLOW_NAME);
}

TEST(a_step_of_the_clock_ends_a_window_and_loses_nothing)
{
	OP_AUTO(op_pack) *pack =
		replay(APP "user 10 1010 5; round; step -3600; user 10 1010 7; flush; user 10 1010",
		       &(struct replay_options){ 0 });

	assert_int_equal(pack->coverage.count, 2);
	assert_int_equal(pack->counts.items[0].samples, 5);
	assert_int_equal(pack->counts.items[1].samples, 7);
	op_for_each (window, &pack->windows)
		assert_in_range(window->end_wall_ns - window->start_wall_ns, 1,
				20 * OP_MILLISECOND);
}

TEST(windows_follow_the_grain)
{
	OP_AUTO(op_pack) *pack = replay(APP "user 10 1010 2500",
					&(struct replay_options){ .collect.window_ns = OP_SECOND });

	assert_int_equal(pack->windows.count, 3);
	assert_int_equal(pack->windows.items[1].start_wall_ns % OP_SECOND, 0);
	assert_int_equal(pack->counts.items[1].samples, 1000);
}

TEST(a_pack_that_was_not_written_is_owed_to_the_next)
{
	OP_AUTO(op_pack) *lost =
		replay(APP "user 10 1010 5; user 10 9999", &(struct replay_options){ 0 });
	OP_AUTO(op_pack) *next = replay(APP "user 10 1010 2", &(struct replay_options){ 0 });
	struct op_pack *dropped = NULL;

	opd_dropped_add(&dropped, lost, OP_DROPPED_UNWRITTEN);
	opd_dropped_add(&dropped, lost, OP_DROPPED_BACKLOG);
	opd_dropped_move(&dropped, next);
	assert_int_equal(total(next, OP_RECEIVED), 14);
	assert_int_equal(total(next, OP_STORED), 2);
	assert_int_equal(total(next, OP_DROPPED_UNWRITTEN), 6);
	assert_int_equal(total(next, OP_DROPPED_BACKLOG), 6);
	assert_int_equal(total(next, OP_UNKNOWN_NO_MAPPING), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_sample_is_stored_or_has_a_reason),
		cmocka_unit_test(an_idle_cpus_interrupts_are_kept_and_its_idling_is_not),
		cmocka_unit_test(processes_outside_the_pid_namespace_lend_each_other_no_names),
		cmocka_unit_test(periods_are_summed),
		cmocka_unit_test(threads_and_cpus_are_apart_only_on_request),
		cmocka_unit_test(too_many_contexts_and_regions_overflow_visibly),
		cmocka_unit_test(a_step_of_the_clock_ends_a_window_and_loses_nothing),
		cmocka_unit_test(windows_follow_the_grain),
		cmocka_unit_test(a_pack_that_was_not_written_is_owed_to_the_next),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
