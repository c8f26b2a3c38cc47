/* Ages under clocks that are wrong, and a writer whose files are removed from under it. */
#include "libop/base/file.h"
#include "tests/unit/sessions.h"

#define YEAR (365 * OP_DAY)
#define MAX_AGE_NS (3 * OP_DAY)
#define STEP_NS (6 * OP_HOUR)

/* A machine and its daemon. */
struct machine {
	const char *dir;
	struct op_writer *writer;
	struct op_now now;
	struct op_buf log;
};

static void machine_deinit(struct machine *machine)
{
	op_writer_destroy(machine->writer);
	op_vec_deinit(&machine->log);
}

static void write_log(void *log, enum op_level level OP_UNUSED, const char *message)
{
	op_buf_printf(log, "%s\n", message);
}

static void restart(struct machine *machine, uint64_t max_age_ns)
{
	op_writer_destroy(op_steal(machine->writer));
	assert_ok(op_writer_create(
		&(struct op_writer_options){ .session_dir = machine->dir,
					     .max_age_ns = max_age_ns,
					     .notifier = { write_log, &machine->log } },
		&machine->writer));
}

#define MACHINE(name, max_age_ns)                                              \
	TEST_DIR(dir);                                                         \
	OP_CLEANUP(machine_deinit)                                             \
	struct machine name = { dir, .now = { TEST_DAY_ZERO, OP_MINUTE, 1 } }; \
	restart(&(name), max_age_ns)

static void pass(struct machine *machine, uint64_t time_ns)
{
	machine->now.wall_ns += time_ns;
	machine->now.time_ns += time_ns;
}

/* Makes an epoch in each step, and returns their sum. */
static uint64_t record(struct machine *machine, unsigned steps, uint64_t step_ns)
{
	uint64_t sum = 0;

	for (unsigned i = 0; i < steps; i++) {
		pass(machine, step_ns);
		sum += test_append(machine->writer, i, machine->now.wall_ns, 3, NULL);
		assert_ok(op_writer_maintain(machine->writer, machine->now));
		assert_ok(op_writer_seal(machine->writer));
	}
	return sum;
}

/* Time that is seen, with nothing sampled. */
static void idle(struct machine *machine, uint64_t time_ns)
{
	pass(machine, time_ns);
	assert_ok(op_writer_maintain(machine->writer, machine->now));
}

static size_t count_parts(const char *dir, uint64_t *ret_first_flush)
{
	OP_AUTO_SESSION_INFO info = { 0 };

	assert_ok(op_session_describe(&(struct op_read_options){ .session_dir = dir }, &info));
	*ret_first_flush = info.parts.items[0].first_flush;
	return info.parts.count;
}

TEST(a_clock_a_year_ahead_removes_and_merges_nothing)
{
	enum { RUNNING, RESTARTED, REBOOTED, NEVER_BOUNDED, WAYS };

	for (int way = RUNNING; way < WAYS; way++) {
		MACHINE(machine, way == NEVER_BOUNDED ? 0 : MAX_AGE_NS);
		uint64_t sum = record(&machine, 4, OP_HOUR), first;

		if (way != RUNNING)
			restart(&machine, MAX_AGE_NS);
		if (way == REBOOTED)
			machine.now = (struct op_now){ machine.now.wall_ns, 10 * OP_DAY, 2 };
		machine.now.wall_ns += YEAR;
		sum += record(&machine, 4, OP_HOUR);
		machine.now.wall_ns -= YEAR;
		sum += record(&machine, 1, OP_HOUR);
		assert_int_equal(test_session_sum(dir, "current"), sum);
		assert_int_equal(count_parts(dir, &first), 9);
		assert_string_equal(op_buf_text(&machine.log), "");
	}
}

TEST(samples_age_whatever_time_they_carry_and_each_removal_is_logged)
{
	MACHINE(machine, MAX_AGE_NS);

	machine.now.wall_ns += YEAR;
	uint64_t old = record(&machine, 1, STEP_NS);

	machine.now.wall_ns -= 2 * YEAR;
	uint64_t young = record(&machine, 1, STEP_NS);

	idle(&machine, MAX_AGE_NS - STEP_NS - 1);
	assert_int_equal(test_session_sum(dir, "current"), old + young);
	idle(&machine, 1);
	assert_int_equal(test_session_sum(dir, "current"), young);
	assert_non_null(
		strstr(op_buf_text(&machine.log), "--max-age removed the samples from 2025-10-0"));
	assert_non_null(strstr(op_buf_text(&machine.log), "current/00000001-00000001"));
}

TEST(time_without_a_daemon_counts_within_a_boot)
{
	MACHINE(machine, MAX_AGE_NS);

	record(&machine, 2, STEP_NS);
	restart(&machine, MAX_AGE_NS);
	pass(&machine, MAX_AGE_NS);
	uint64_t sum = record(&machine, 1, STEP_NS);

	assert_int_equal(test_session_sum(dir, "current"), sum);
}

TEST(age_adds_up_over_boots_and_time_switched_off_is_not_counted)
{
	MACHINE(machine, MAX_AGE_NS);
	uint64_t first;

	for (uint64_t boot = 1; boot <= 5; boot++) {
		machine.now = (struct op_now){ machine.now.wall_ns + 60 * OP_DAY, 0, boot };
		restart(&machine, MAX_AGE_NS);
		record(&machine, 1, OP_MINUTE);
		idle(&machine, OP_DAY);
		count_parts(dir, &first);
		assert_int_equal(first, boot < 3 ? 1 : boot - 1);
	}
}

TEST(without_a_note_an_epoch_is_as_old_as_what_was_recorded_after_it)
{
	MACHINE(machine, 0);
	uint64_t first;

	/* Each epoch spans an hour, and the clock steps a year ahead in the last. */
	for (uint64_t hour = 0; hour < 6; hour++) {
		OP_AUTO(op_pack) *pack = test_flush_create(hour, TEST_DAY_ZERO + hour * OP_HOUR, 3);
		uint64_t end_ns = TEST_DAY_ZERO + (hour + 1) * OP_HOUR + (hour == 5 ? YEAR : 0);

		op_pack_cover(pack, (struct op_span){ end_ns - OP_SECOND, end_ns });
		assert_ok(op_writer_append(machine.writer, pack));
		assert_ok(op_writer_seal(machine.writer));
	}
	test_file_write(dir, "samples/current/" OP_AGES_FILE, "torn", 4);
	restart(&machine, 150 * OP_MINUTE);
	idle(&machine, YEAR);
	assert_int_equal(count_parts(dir, &first), 4);
	assert_int_equal(first, 3);
}

TEST(flushes_are_read_after_any_part_of_the_folder_was_removed)
{
	static const struct {
		const char *path;
		bool epoch_stays;
	} cases[] = { { "samples/current/journal", true },
		      { "samples/current", false },
		      { "samples", false },
		      { "", false } };

	for (size_t i = 0; i < OP_ARRAY_SIZE(cases); i++) {
		MACHINE(machine, MAX_AGE_NS);
		OP_AUTO_FREE char *path = op_asprintf("%s/%s", dir, cases[i].path);
		OP_AUTO_SESSION_INFO info = { 0 };
		struct op_writer *rival = NULL;
		uint64_t sealed = record(&machine, 1, OP_HOUR);

		test_append(machine.writer, 7, machine.now.wall_ns, 3, NULL);
		assert_ok(op_remove_tree(AT_FDCWD, path));
		uint64_t sum = test_append(machine.writer, 8, machine.now.wall_ns, 3, NULL) +
			       (cases[i].epoch_stays ? sealed : 0);

		assert_int_equal(test_session_sum(dir, "current"), sum);
		assert_ok(test_keep(machine.writer, test_image_id(1), 10));
		assert_ok(op_writer_seal(machine.writer));
		assert_int_equal(test_session_sum(dir, "current"), sum);
		assert_non_null(strstr(op_buf_text(&machine.log), "were removed"));
		/* No number is used twice in a session's life. */
		assert_ok(op_session_describe(&(struct op_read_options){ .session_dir = dir },
					      &info));
		assert_int_equal(info.parts.items[info.parts.count - 1].first_flush,
				 cases[i].epoch_stays ? 3 : 1);
		assert_error(
			op_writer_create(&(struct op_writer_options){ .session_dir = dir }, &rival),
			"already recording");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_clock_a_year_ahead_removes_and_merges_nothing),
		cmocka_unit_test(samples_age_whatever_time_they_carry_and_each_removal_is_logged),
		cmocka_unit_test(time_without_a_daemon_counts_within_a_boot),
		cmocka_unit_test(age_adds_up_over_boots_and_time_switched_off_is_not_counted),
		cmocka_unit_test(without_a_note_an_epoch_is_as_old_as_what_was_recorded_after_it),
		cmocka_unit_test(flushes_are_read_after_any_part_of_the_folder_was_removed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
