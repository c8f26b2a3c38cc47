/* A crash, and a full disk, at every call that changes a file in the life of a session. */
#include <sched.h>
#include <sys/mount.h>

#include "libop/base/file.h"
#include "tests/unit/faulty_disk.h"
#include "tests/unit/sessions.h"

enum action { OPEN, APPEND, KEEP, SEAL, MAINTAIN, SAVE, ROTATE, RESET };
enum { FLUSH_SIZE = 2, KEPT_SIZE = 100, SESSIONS = 3 };

static const char *const sessions[SESSIONS] = { "current", "saved", "previous" };

/* With the flushes that each session holds afterwards. A flush is a letter. */
static const struct step {
	enum action action;
	unsigned hour;
	const char *holds[SESSIONS];
} steps[] = {
	{ OPEN, 0, { "", "", "" } },
	{ KEEP, 0, { "", "", "" } },
	{ APPEND, 0, { "a", "", "" } },
	{ APPEND, 0, { "ab", "", "" } },
	{ MAINTAIN, 1, { "ab", "", "" } },
	{ APPEND, 2, { "abc", "", "" } },
	{ MAINTAIN, 2, { "abc", "", "" } }, /* from when "c" is seen to age */
	{ OPEN, 0, { "abc", "", "" } },
	{ APPEND, 30, { "abcd", "", "" } },
	{ SEAL, 0, { "abcd", "", "" } }, /* into two epochs */
	{ OPEN, 0, { "abcd", "", "" } },
	{ MAINTAIN, 50, { "abcd", "", "" } }, /* merges the first day */
	{ OPEN, 0, { "abcd", "", "" } },
	{ MAINTAIN, 260, { "d", "", "" } }, /* and drops it */
	{ APPEND, 260, { "de", "", "" } },
	{ SAVE, 0, { "", "de", "" } },
	{ APPEND, 261, { "f", "de", "" } },
	{ ROTATE, 0, { "", "de", "f" } },
	{ APPEND, 262, { "g", "de", "f" } },
	{ ROTATE, 0, { "", "de", "g" } },
	{ APPEND, 263, { "h", "de", "g" } },
	{ RESET, 0, { "", "de", "g" } },
	{ APPEND, 264, { "i", "de", "g" } },
};

struct run {
	const char *dir, *copy;
	struct op_writer *writer;
	const struct step *step;
	uint64_t sums['z' + 1];
	uint64_t seed;
	unsigned calls, failing_call;
	bool stays_full, full;
};

static void run_init(struct run *run, const char *dir, const char *copy)
{
	*run = (struct run){ .dir = dir, .copy = copy };
	for (uint64_t letter = 'a'; letter <= 'i'; letter++) {
		OP_AUTO(op_pack) *pack = test_flush_create(letter, TEST_DAY_ZERO, FLUSH_SIZE);

		run->sums[letter] = test_pack_sum(pack, false);
	}
}

static struct op_error *perform(struct run *run, uint64_t delay_ns)
{
	const struct step *step = run->step;
	uint64_t wall_ns = TEST_DAY_ZERO + step->hour * OP_HOUR + delay_ns;
	OP_AUTO(op_pack) *pack = NULL;
	bool saved;

	switch (step->action) {
	case OPEN:
		op_writer_destroy(op_steal(run->writer));
		return op_writer_create(&(struct op_writer_options){ .session_dir = run->dir,
								     .max_age_ns = 10 * OP_DAY },
					&run->writer);
	case APPEND:
		pack = test_flush_create((uint64_t)strchr(step->holds[0], '\0')[-1], wall_ns,
					 FLUSH_SIZE);
		return op_writer_append(run->writer, pack);
	case KEEP:
		return test_keep(run->writer, test_image_id(1), KEPT_SIZE);
	case SEAL:
		return op_writer_seal(run->writer);
	case MAINTAIN:
		return op_writer_maintain(run->writer, test_now(wall_ns));
	case SAVE:
		return op_writer_save(run->writer, "saved", &saved);
	case ROTATE:
		return op_writer_rotate(run->writer);
	default:
		return op_writer_reset(run->writer);
	}
}

static uint64_t sum_of(const struct run *run, const char *letters)
{
	uint64_t sum = 0;

	for (; *letters; letters++)
		sum += run->sums[(int)*letters];
	return sum;
}

enum state { BEFORE = 1, AFTER = 2 };

/* Which side of the step the folder is on. Anything else, or any warning, fails the test. */
static unsigned state_of(const struct run *run, const char *dir)
{
	const struct step *after = run->step, *before = after == steps ? after : after - 1;
	unsigned state = BEFORE | AFTER;

	for (size_t i = 0; i < SESSIONS; i++) {
		uint64_t sum = test_session_sum(dir, sessions[i]);
		/* A rotation first moves "previous" on, where it must then be. */
		bool moved = after->action == ROTATE && i == 2 && !sum &&
			     test_session_sum(dir, "previous-2") == sum_of(run, before->holds[i]);

		state &= (sum == sum_of(run, before->holds[i]) || moved ? BEFORE : 0U) |
			 (sum == sum_of(run, after->holds[i]) ? AFTER : 0U);
	}
	if (!state)
		fail_msg("step %td, call %u: the sessions are neither as before nor as after",
			 after - steps, run->calls);
	return state;
}

static void assert_carries_on(const struct run *run)
{
	uint64_t sum = test_session_sum(run->copy, "current"), size = KEPT_SIZE;
	OP_AUTO(op_writer) *writer = test_writer_create(run->copy);
	struct op_id id = test_image_id(1);
	OP_AUTO_STRINGS files = { 0 };

	if (op_writer_has_kept(writer, &id, "sym", &size) || run->step > &steps[1])
		assert_int_equal(size, KEPT_SIZE);
	sum += test_append(writer, 'z', TEST_DAY_ZERO, FLUSH_SIZE, NULL);
	assert_ok(op_writer_seal(writer));
	assert_int_equal(test_session_sum(run->copy, "current"), sum);
	test_files_list(run->copy, "samples", &files);
	op_for_each (file, &files)
		assert_null(strstr(*file, "/."));
}

static int crash_here(void *context, const char *call OP_UNUSED)
{
	struct run *run = context;

	run->calls++;
	for (enum crash crash = 0; crash < CRASH_KINDS; crash++) {
		faulty_disk_crash(crash, &run->seed, run->copy);
		state_of(run, run->copy);
		assert_carries_on(run);
	}
	return 0;
}

static void assert_step_is_durable(struct run *run)
{
	faulty_disk_crash(CRASH_KEEPS_NOTHING, &run->seed, run->copy);
	assert_true(state_of(run, run->copy) & AFTER);
}

/* Thousands of folders are made and removed here, which memory does much faster than a disk. */
static void prefer_memory(void)
{
	if (access("/dev/shm", W_OK) == 0)
		setenv("TMPDIR", "/dev/shm", 1);
}

TEST(a_crash_at_any_call_loses_and_doubles_nothing)
{
	TEST_DIR(dir);
	TEST_DIR(copy);
	struct run run;

	run_init(&run, dir, copy);
	faulty_disk_watch(dir, crash_here, &run);
	for (run.step = steps; run.step < steps + OP_ARRAY_SIZE(steps); run.step++) {
		assert_ok(perform(&run, 0));
		faulty_disk_pause(true);
		assert_step_is_durable(&run);
		faulty_disk_pause(false);
	}
	faulty_disk_release();
	op_writer_destroy(run.writer);
	assert_true(run.calls > 200);
}

static int fill_up_here(void *context, const char *call)
{
	struct run *run = context;

	if (!strcmp(call, "unlink"))
		return 0;
	bool now = ++run->calls == run->failing_call;

	run->full |= now;
	return now || (run->full && run->stays_full) ? ENOSPC : 0;
}

/* The step that meets the full disk fails cleanly, and works once there is room. */
static void recover(struct run *run, struct op_error *failure)
{
	OP_AUTO(op_error) *error = failure;
	enum action action = run->step->action;

	run->full = false;
	faulty_disk_pause(true);
	unsigned state = state_of(run, run->dir);

	faulty_disk_pause(false);
	if (!error) {
		assert_true(state & AFTER);
		return;
	}
	assert_int_equal(error->code, ENOSPC);
	if (action == APPEND)
		assert_int_equal(state, BEFORE);
	if (action != SAVE || state == BEFORE)
		assert_ok(perform(run, 10 * OP_MINUTE));
}

/* Returns whether there was such a call. */
static bool run_with_failure(unsigned failing_call, bool stays_full)
{
	TEST_DIR(dir);
	TEST_DIR(copy);
	struct run run;
	bool check_next_flush = false;

	run_init(&run, dir, copy);
	run.failing_call = failing_call;
	run.stays_full = stays_full;
	faulty_disk_watch(dir, fill_up_here, &run);
	for (run.step = steps; run.step < steps + OP_ARRAY_SIZE(steps); run.step++) {
		struct op_error *error = perform(&run, 0);

		check_next_flush |= run.full;
		if (run.full)
			recover(&run, error);
		else
			assert_ok(error);
		if (check_next_flush && run.step->action == APPEND) {
			faulty_disk_pause(true);
			assert_step_is_durable(&run);
			faulty_disk_pause(false);
			check_next_flush = false;
		}
	}
	run.step--;
	faulty_disk_release();
	op_writer_destroy(run.writer);
	assert_true(state_of(&run, dir) & AFTER);
	return run.calls >= failing_call;
}

TEST(no_room_at_any_call_loses_and_doubles_nothing)
{
	unsigned call = 1;

	while (run_with_failure(call, false) && run_with_failure(call, true))
		call++;
	assert_true(call > 200);
}

static void use_up(const char *dir)
{
	OP_AUTO(op_writer) *writer = test_writer_create(dir);
	OP_AUTO_FREE char *ballast = op_calloc(200, 1024), *path = op_asprintf("%s/ballast", dir);
	uint64_t sum = 0, seed = 0;
	bool saved;

	test_file_write(dir, "ballast", ballast, (size_t)200 * 1024);
	for (;; seed++) {
		OP_AUTO(op_pack) *pack =
			test_flush_create(seed, TEST_DAY_ZERO + seed * OP_SECOND, 200);
		OP_AUTO(op_error) *error = op_writer_append(writer, pack);

		if (error && error->code == ENOSPC)
			break;
		assert_ok(error);
		sum += test_pack_sum(pack, false);
	}
	assert_true(seed > 3);
	assert_error(op_writer_maintain(writer, test_now(TEST_DAY_ZERO + OP_HOUR)),
		     "No space left");
	assert_error(test_keep(writer, test_image_id(1), 50000), "No space left");
	op_writer_destroy(writer);
	writer = test_writer_create(dir);
	assert_error(op_writer_seal(writer), "No space left");
	assert_int_equal(test_session_sum(dir, "current"), sum);
	assert_ok(op_writer_save(writer, "full", &saved));
	assert_int_equal(test_session_sum(dir, "full"), sum);

	assert_int_equal(unlink(path), 0);
	sum = test_append(writer, seed, TEST_DAY_ZERO, 200, NULL);
	assert_ok(op_writer_seal(writer));
	assert_int_equal(test_session_sum(dir, "current"), sum);
}

TEST(a_real_full_disk_is_survived)
{
	TEST_DIR(dir);

	if (unshare(CLONE_NEWNS) < 0 || mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("tmpfs", dir, "tmpfs", 0, "size=256k,mode=700") < 0) {
		print_message("mounting a tmpfs needs CAP_SYS_ADMIN\n");
		test_dir_remove(&dir);
		skip();
	}
	use_up(dir);
	assert_int_equal(umount(dir), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_crash_at_any_call_loses_and_doubles_nothing),
		cmocka_unit_test(no_room_at_any_call_loses_and_doubles_nothing),
		cmocka_unit_test(a_real_full_disk_is_survived),
	};

	prefer_memory();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
