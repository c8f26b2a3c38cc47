/* Earlier runs stay until a bound is passed, and never pass for the latest. */
#include "libop/base/file.h"
#include "libop/store/earlier.h"
#include "tests/unit/sessions.h"

struct run {
	const char *recorder; /* NULL records as the daemon does */
	uint64_t seed; /* 0 takes no sample */
	unsigned epochs, frames; /* of one flush each; neither is one epoch */
	uint64_t max_size, kept_size;
	bool append;
	struct op_buf *notices;
};

static void gather(void *notices, enum op_level level OP_UNUSED, const char *message)
{
	if (notices)
		op_buf_printf(notices, "%s\n", message);
}

static struct op_pack *idle_flush_create(void)
{
	struct op_pack *pack = op_pack_create();
	struct op_span window = { TEST_DAY_ZERO, TEST_DAY_ZERO + OP_SECOND };

	op_pack_window(pack, window);
	op_pack_cover(pack, window);
	op_pack_tally(pack, &(struct op_tally){ 0, OP_NONE, OP_RECORDS_LOST, 0, 1 });
	return pack;
}

/* Each run has an image of its own, and begins with an idle flush unless it appends. */
static uint64_t record(const char *dir, struct run run)
{
	OP_AUTO(op_writer) *writer = NULL;
	OP_AUTO(op_pack) *idle = idle_flush_create();
	struct op_image own = { "/own", test_image_id(100 + (uint32_t)run.seed),
				.kind = OP_IMAGE_FILE };
	unsigned epochs = run.epochs + !(run.epochs + run.frames);
	uint64_t sum = run.append ? 0 : test_pack_sum(idle, false);

	assert_ok(op_writer_create(
		&(struct op_writer_options){ dir, .notifier = { gather, run.notices } }, &writer));
	if (run.recorder)
		op_writer_begin_run(writer, &(struct op_run_options){ run.recorder, run.append,
								      run.max_size ?: UINT64_MAX });
	if (!run.append)
		assert_ok(op_writer_append(writer, idle));
	if (run.kept_size)
		assert_ok(test_keep(writer, own.id, run.kept_size));
	for (unsigned i = 0; run.seed && i < epochs + run.frames; i++) {
		OP_AUTO(op_pack) *pack = test_flush_create(10 * run.seed + i, TEST_DAY_ZERO, 5);
		uint32_t location = op_pack_location(pack, op_pack_image(pack, &own), 0);

		op_pack_count(pack,
			      &(struct op_count){ 0, 0, 0, location, OP_STACK_ROOT, 0, 1, 1 });
		sum += test_pack_sum(pack, false);
		assert_ok(op_writer_append(writer, pack));
		if (i < epochs)
			assert_ok(op_writer_seal(writer));
	}
	if (!run.seed)
		assert_ok(op_writer_seal(writer));
	return sum;
}

static uint64_t sum_of_earlier(const char *dir, unsigned number)
{
	OP_AUTO_FREE char *name = op_session_numbered(OP_PREVIOUS_SESSION, number);

	return test_session_sum(dir, name);
}

static bool is_kept(const char *dir, uint64_t seed)
{
	struct op_id id = test_image_id(100 + (uint32_t)seed);
	char text[OP_ID_HEX_SIZE];
	OP_AUTO_FREE char *path = op_asprintf("symbols/%s.sym", op_id_format(&id, text));

	return test_file_exists(dir, path);
}

TEST(the_oldest_runs_go_with_their_symbols_once_the_bound_is_passed)
{
	enum { RUNS = 6 };
	TEST_DIR(dir);
	OP_AUTO_BUF notices = { 0 };
	uint64_t sums[RUNS + 1];

	for (uint64_t seed = 1; seed <= RUNS; seed++) {
		assert_string_equal(op_buf_text(&notices), "");
		sums[seed] = record(dir, (struct run){ "operf", seed, .kept_size = 2 << 20,
						       .max_size = 7 << 20, .notices = &notices });
	}
	assert_non_null(strstr(op_buf_text(&notices), "removed session:previous-5"));
	assert_int_equal(test_session_sum(dir, "current"), sums[RUNS]);
	for (unsigned back = 1; back < RUNS; back++) {
		assert_int_equal(sum_of_earlier(dir, back), back < 5 ? sums[RUNS - back] : 0);
		assert_int_equal(is_kept(dir, RUNS - back), back < 5);
	}
}

TEST(a_new_run_evicts_no_symbols_of_the_run_that_is_still_current)
{
	TEST_DIR(dir);
	const struct op_eviction all = { UINT64_MAX, 1e300, "--keep-quota" };

	record(dir, (struct run){ "operf", 1, .kept_size = 4096 });
	OP_AUTO(op_writer) *writer = test_writer_create(dir);

	op_writer_begin_run(writer, &(struct op_run_options){ "operf" });
	assert_false(op_writer_evict(writer, &all));
	assert_true(is_kept(dir, 1));
	op_writer_begin_run(writer, &(struct op_run_options){ "operf", .append = true });
	assert_true(op_writer_evict(writer, &all));
}

TEST(a_run_without_samples_takes_nobodys_place)
{
	TEST_DIR(dir);
	uint64_t idle = record(dir, (struct run){ "operf" });

	assert_int_equal(test_session_sum(dir, "current"), idle);
	record(dir, (struct run){ "operf" });
	uint64_t good = record(dir, (struct run){ "operf", 1 });

	for (int i = 0; i < 2; i++)
		record(dir, (struct run){ "operf", .max_size = 1 });
	assert_int_equal(test_session_sum(dir, "current"), good);
	assert_false(test_file_exists(dir, "samples/previous"));
}

static void save(const char *dir, const char *name)
{
	OP_AUTO(op_writer) *writer = test_writer_create(dir);
	bool saved;

	assert_ok(op_writer_save(writer, name, &saved));
}

TEST(a_recorder_removes_only_what_it_alone_recorded)
{
	TEST_DIR(dir);
	uint64_t sums[6];

	sums[0] = record(dir, (struct run){ "operf", 1 });
	save(dir, "previous");
	sums[1] = record(dir, (struct run){ NULL, 2 });
	sums[2] = record(dir, (struct run){ "optrace", 3 });
	sums[3] = record(dir, (struct run){ "operf", 4 });
	sums[3] += record(dir, (struct run){ NULL, 5, .append = true });
	record(dir, (struct run){ "operf", 6 });
	test_file_write(dir, "samples/current/00000001-00000002/index", "damaged", 7);
	record(dir, (struct run){ "operf", 7, .max_size = 1 });
	record(dir, (struct run){ "operf", 8, .append = true });
	sums[4] = record(dir, (struct run){ "operf", 9, .max_size = 1 });
	sums[5] = record(dir, (struct run){ "operf", 10, .max_size = 1 });

	assert_int_equal(test_session_sum(dir, "current"), sums[5]);
	assert_int_equal(sum_of_earlier(dir, 1), sums[4]);
	assert_false(test_file_exists(dir, "samples/previous-2"));
	assert_true(test_file_exists(dir, "samples/previous-3/00000001-00000002/index"));
	for (unsigned i = 0; i < 4; i++)
		assert_int_equal(sum_of_earlier(dir, 7 - i), sums[i]);
}

/* As cp -r, tar and rsync do: files are replaced, and none is removed. */
static void copy_over(const char *from, const char *to)
{
	OP_AUTO_STRINGS files = { 0 };

	test_files_list(from, "samples", &files);
	op_for_each (file, &files) {
		OP_AUTO_FREE char *path = op_asprintf("%s/%s", from, *file);
		OP_AUTO_BUF bytes = { 0 };

		assert_ok(op_file_read(AT_FDCWD, path, 1 << 20, &bytes));
		test_file_write(to, *file, bytes.items, bytes.count);
	}
}

static uint64_t read_sum(const char *dir, struct op_buf *warnings)
{
	OP_AUTO(op_pack) *pack = op_pack_create();

	assert_ok(op_session_read(
		&(struct op_read_options){ dir, .notifier = test_notifier(warnings) }, pack));
	return test_pack_sum(pack, false);
}

static void check_copies(struct run old, struct run new)
{
	TEST_DIR(host);
	TEST_DIR(copy);
	OP_AUTO_BUF warnings = { 0 };
	uint64_t old_sum = record(host, old);

	copy_over(host, copy);
	uint64_t sum = record(host, new);

	copy_over(host, copy);
	assert_int_equal(read_sum(copy, &warnings), sum);
	assert_int_equal(test_session_sum(copy, "previous"), old_sum);
	bool has_leftovers = warnings.count;

	if (has_leftovers)
		assert_non_null(strstr(op_buf_text(&warnings), "parts of an earlier recording"));
	assert_true(has_leftovers || old.frames == 0 || new.frames);
	sum += record(copy, (struct run){ "operf", 3, .append = true });
	assert_int_equal(test_session_sum(copy, "current"), sum);
	assert_int_equal(test_session_sum(copy, "set-aside") != 0, has_leftovers);
}

TEST(a_copy_over_a_copy_reads_as_the_new_run_and_can_be_added_to)
{
	enum { SHAPES = 8 };

	for (unsigned old = 1; old <= SHAPES; old++)
		for (unsigned new = 1; new <= SHAPES; new ++)
			check_copies((struct run){ "operf", 1, old / 3, old % 3 },
				     (struct run){ "operf", 2, new / 3, new % 3 });
}

/* A board without a battery starts each boot at the same hour. */
TEST(the_new_run_wins_after_the_clock_has_been_set_back)
{
	TEST_DIR(host);
	TEST_DIR(copy);
	OP_AUTO_BUF warnings = { 0 };
	OP_AUTO_BUF index = { 0 };
	OP_AUTO_PACKER packer = { 0 };
	struct op_head head = { test_image_id(1), 1, 9,
				.written_wall_ns = op_clock_ns(CLOCK_REALTIME) + 365 * OP_DAY };

	op_head_write(&index, &packer, OP_FILE_INDEX, &head);
	test_file_write(host, "samples/current/00000001-00000009/index", index.items, index.count);
	copy_over(host, copy);
	uint64_t sum = record(host, (struct run){ "operf", 1 });

	copy_over(host, copy);
	assert_int_equal(read_sum(copy, &warnings), sum);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_oldest_runs_go_with_their_symbols_once_the_bound_is_passed),
		cmocka_unit_test(a_new_run_evicts_no_symbols_of_the_run_that_is_still_current),
		cmocka_unit_test(a_run_without_samples_takes_nobodys_place),
		cmocka_unit_test(a_recorder_removes_only_what_it_alone_recorded),
		cmocka_unit_test(a_copy_over_a_copy_reads_as_the_new_run_and_can_be_added_to),
		cmocka_unit_test(the_new_run_wins_after_the_clock_has_been_set_back),
	};

	/* Hundreds of folders are synced here, which memory does much faster than a disk. */
	if (access("/dev/shm", W_OK) == 0)
		setenv("TMPDIR", "/dev/shm", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
