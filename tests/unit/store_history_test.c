/*
 * Sessions through days of time: sealing, merging, the bounds, clocks, and readers beside it all.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "libop/base/file.h"
#include "libop/store/folder.h"
#include "libop/store/span.h"
#include "tests/unit/sessions.h"

static struct op_session_info describe(const char *dir)
{
	struct op_session_info info = { 0 };

	assert_ok(op_session_describe(
		&(struct op_read_options){ .session_dir = dir, .session = "current" }, &info));
	return info;
}

static struct op_writer *bounded_writer(const char *dir, uint64_t max_age_ns, uint64_t max_size)
{
	struct op_writer *writer = NULL;

	assert_ok(op_writer_create(&(struct op_writer_options){ .session_dir = dir,
								.max_age_ns = max_age_ns,
								.max_size = max_size },
				   &writer));
	return writer;
}

/* One flush, as the daemon does it. */
static uint64_t tick(struct op_writer *writer, uint64_t wall_ns, struct op_pack *model)
{
	uint64_t sum = test_append(writer, wall_ns / OP_SECOND, wall_ns, 3, model);

	assert_ok(op_writer_maintain(writer, test_now(wall_ns + 10 * OP_SECOND)));
	return sum;
}

TEST(time_is_kept_to_the_minute_when_days_are_merged)
{
	TEST_DIR(dir);
	OP_AUTO(op_writer) *writer = test_writer_create(dir);
	OP_AUTO(op_pack) *model = op_pack_create();
	OP_AUTO(op_pack) *by_minute = op_pack_create();
	struct op_selection minutely = { .window_ns = OP_MINUTE };
	uint64_t now = TEST_DAY_ZERO - 4 * OP_SECOND;

	/* Some of these flushes lie across the hour. */
	for (; now < TEST_DAY_ZERO + 50 * OP_HOUR; now += 30 * OP_MINUTE)
		tick(writer, now, model);
	OP_AUTO_SESSION_INFO info = describe(dir);
	OP_AUTO(op_pack) *read = test_session_read(dir, "current", &minutely);
	uint64_t next = 1;

	op_pack_merge(by_minute, model, &minutely);
	assert_packs_equal(read, by_minute);
	op_for_each (part, &info.parts) {
		assert_int_equal(part->first_flush, next);
		next = part->last_flush + 1;
		if (part == info.parts.items)
			continue;
		assert_true(part->span.end_wall_ns > TEST_DAY_ZERO + OP_DAY);
		assert_int_equal(part->grain_ns, part->sealed ? OP_MINUTE : 0);
	}
	assert_int_equal(info.parts.items[0].grain_ns, OP_MINUTE);
	assert_true(op_span_length(info.parts.items[0].span) > 23 * OP_HOUR);
	assert_in_range(info.parts.count, 26, 29);
}

TEST(flushes_can_be_read_by_number_until_they_merge)
{
	TEST_DIR(dir);
	OP_AUTO(op_pack) *pack = op_pack_create();
	uint64_t sums[4];

	for (uint64_t i = 0; i < 4; i++) {
		OP_AUTO(op_writer) *writer = test_writer_create(dir);

		sums[i] = test_append(writer, i, TEST_DAY_ZERO + i * OP_HOUR, 5, NULL);
		assert_ok(op_writer_seal(writer));
	}
	OP_AUTO_SESSION_INFO info = describe(dir);
	struct op_read_options options = { .session_dir = dir,
					   .session = "current",
					   .first_flush = 2,
					   .last_flush = 3,
					   .session_id = &info.id };
	OP_AUTO(op_writer) *writer = test_writer_create(dir);

	assert_ok(op_session_read(&options, pack));
	assert_int_equal(test_pack_sum(pack, false), sums[1] + sums[2]);
	assert_ok(test_wait(writer, TEST_DAY_ZERO, TEST_DAY_ZERO + 2 * OP_DAY));
	assert_error(op_session_read(&options, pack), "flushes 1 to 4");
	assert_ok(op_writer_reset(writer));
	test_append(writer, 0, TEST_DAY_ZERO, 5, NULL);
	assert_error(op_session_read(&options, pack), "has been reset");
}

static void append_own_images(struct op_writer *writer, uint64_t wall_ns, uint32_t first,
			      uint32_t count, enum op_image_kind kind)
{
	OP_AUTO(op_pack) *pack = op_pack_create();

	op_pack_window(pack, (struct op_span){ wall_ns, wall_ns + OP_SECOND });
	op_pack_event(pack, &(struct op_event_info){ .name = "e" });
	op_pack_context(pack, &(struct op_context){ .application = "/a" });
	for (uint32_t i = first; i < first + count; i++) {
		uint32_t image = op_pack_image(
			pack,
			&(struct op_image){ .name = "/a", .kind = kind, .id = test_image_id(i) });

		op_pack_count(pack, &(struct op_count){ 0, 0, 0, op_pack_location(pack, image, 1),
							OP_STACK_UNRECORDED, 0, 1, 1 });
	}
	assert_ok(op_writer_append(writer, pack));
}

TEST(an_epoch_ends_where_its_tables_are_full)
{
	TEST_DIR(dir);
	OP_AUTO(op_writer) *writer = test_writer_create(dir);

	for (uint32_t i = 0; i < 60; i++)
		append_own_images(writer, TEST_DAY_ZERO + i * OP_MINUTE, i * 1000, 1000,
				  OP_IMAGE_ANON);
	assert_ok(op_writer_seal(writer));
	assert_ok(test_wait(writer, TEST_DAY_ZERO, TEST_DAY_ZERO + 3 * OP_DAY));
	OP_AUTO_SESSION_INFO info = describe(dir);
	OP_AUTO(op_pack) *read = test_session_read(dir, "current", NULL);

	op_for_each (part, &info.parts)
		assert_true(part->last_flush - part->first_flush < 20);
	assert_int_equal(read->images.count, 60000);
	assert_int_equal(test_pack_samples(read), 60000);
}

static bool is_kept(const char *dir, uint32_t number)
{
	struct op_id id = test_image_id(number);
	char text[OP_ID_HEX_SIZE];
	OP_AUTO_FREE char *path = op_asprintf("symbols/%s.sym", op_id_format(&id, text));

	return test_file_exists(dir, path);
}

/* Each hour samples an image of its own, and keeps `kept_size` bytes for it. */
static void run_hours(struct op_writer *writer, uint32_t first, uint32_t end, size_t kept_size)
{
	for (uint32_t hour = first; hour < end; hour++) {
		uint64_t wall_ns = TEST_DAY_ZERO + hour * OP_HOUR;

		assert_ok(test_keep(writer, test_image_id(hour), kept_size));
		append_own_images(writer, wall_ns, hour, 1, OP_IMAGE_FILE);
		assert_ok(test_wait(writer, wall_ns + OP_SECOND, wall_ns + OP_HOUR));
	}
}

static void assert_bounded(const char *dir, uint32_t oldest, uint32_t end)
{
	OP_AUTO(op_pack) *saved = test_session_read(dir, "saved", NULL);
	OP_AUTO(op_pack) *read = test_session_read(dir, "current", NULL);

	assert_int_equal(test_pack_samples(saved), 2);
	assert_int_equal(test_pack_samples(read), end - oldest);
	for (uint32_t hour = 0; hour < end; hour++)
		assert_int_equal(is_kept(dir, hour), hour < 2 || hour >= oldest);
}

TEST(max_age_drops_old_epochs_with_their_symbols_but_no_saved_ones)
{
	TEST_DIR(dir);
	OP_AUTO(op_writer) *writer = bounded_writer(dir, 5 * OP_HOUR, 0);
	bool saved;

	run_hours(writer, 0, 2, 100);
	assert_ok(op_writer_save(writer, "saved", &saved));
	run_hours(writer, 2, 14, 100);
	assert_bounded(dir, 9, 14);
	assert_int_equal(op_writer_kept_size(writer), 7 * 4096);
}

TEST(max_size_refuses_the_symbols_of_the_current_session_that_would_pass_it)
{
	TEST_DIR(dir);
	OP_AUTO(op_writer) *writer = bounded_writer(dir, 0, 1000 * 1000);
	bool saved;

	run_hours(writer, 0, 2, 300 * 1000);
	assert_ok(op_writer_save(writer, "saved", &saved));
	run_hours(writer, 2, 5, 250 * 1000);
	assert_error(test_keep(writer, test_image_id(5), 250 * 1000), "--max-size");
	assert_false(is_kept(dir, 5));
	assert_bounded(dir, 2, 5);
}

TEST(symbols_give_way_before_samples_and_the_least_worth_first)
{
	TEST_DIR(dir);
	OP_AUTO(op_writer) *writer = bounded_writer(dir, 0, 0);
	bool saved;

	run_hours(writer, 0, 2, 900 * 1000);
	assert_ok(op_writer_save(writer, "saved", &saved));
	run_hours(writer, 2, 14, 200 * 1000);
	for (uint64_t i = 0; i < 3; i++)
		append_own_images(writer, TEST_DAY_ZERO + 14 * OP_HOUR + i * OP_MINUTE, 7, 1,
				  OP_IMAGE_FILE);
	op_writer_destroy(writer);
	writer = bounded_writer(dir, 0, 1000 * 1000);
	assert_ok(op_writer_maintain(writer, test_now(TEST_DAY_ZERO + 15 * OP_HOUR)));

	OP_AUTO(op_pack) *read = test_session_read(dir, "current", NULL);
	OP_AUTO_FREE char *current = op_asprintf("%s/samples/current", dir);

	assert_int_equal(test_pack_samples(read), 15);
	assert_in_range(op_folder_size(AT_FDCWD, current) + op_writer_kept_share(writer).used,
			500 * 1000, 1000 * 1000);
	assert_true(is_kept(dir, 0) && is_kept(dir, 1) && is_kept(dir, 7));
}

/* An hour in which each minute has the same 1,000 addresses, and 7 samples in one second. */
static void append_busy_hour(struct op_writer *writer, uint64_t wall_ns)
{
	OP_AUTO(op_pack) *pack = op_pack_create();

	op_pack_event(pack, &(struct op_event_info){ .name = "e" });
	op_pack_context(pack, &(struct op_context){ .application = "/a" });
	op_pack_image(pack, &(struct op_image){ .name = "/a" });
	for (uint64_t at = wall_ns; at < wall_ns + OP_HOUR; at += OP_MINUTE) {
		uint32_t window = op_pack_window(pack, (struct op_span){ at, at + OP_MINUTE });

		op_pack_load(pack, &(struct op_load){ at / OP_SECOND + 5, 0, 0, 7, 7 });
		for (uint64_t i = 0; i < 1000; i++)
			op_pack_count(pack, &(struct op_count){
						    window, 0, 0, op_pack_location(pack, 0, i),
						    OP_STACK_UNRECORDED, 0, 1,
						    op_table_hash((uint64_t[]){ at, i }, 16) });
	}
	assert_ok(op_writer_append(writer, pack));
	assert_ok(op_writer_seal(writer));
}

/* Returns how many of the six days are left. `ret_coarse` of them, the oldest, are to the hour. */
static size_t bound_days(const char *dir, uint64_t max_size, size_t *ret_coarse)
{
	OP_AUTO(op_writer) *writer = bounded_writer(dir, 0, max_size);
	OP_AUTO_FREE char *current = op_asprintf("%s/samples/current", dir);

	assert_ok(test_wait(writer, TEST_DAY_ZERO + 6 * OP_DAY, TEST_DAY_ZERO + 8 * OP_DAY));
	OP_AUTO_SESSION_INFO info = describe(dir);
	OP_AUTO(op_pack) *read = test_session_read(dir, "current", NULL);

	/* The session's own folder takes a block too. */
	assert_true(op_folder_size(AT_FDCWD, current) <= max_size + 4096);
	assert_int_equal(test_pack_samples(read), info.parts.count * 60000);
	assert_int_equal(read->load.count, info.parts.count * 60);
	*ret_coarse = 0;
	op_for_each (part, &info.parts)
		if (part->grain_ns == OP_HOUR)
			assert_ptr_equal(part, &info.parts.items[(*ret_coarse)++]);
	return info.parts.count;
}

TEST(max_size_coarsens_the_oldest_days_before_it_removes_any)
{
	TEST_DIR(dir);
	OP_AUTO(op_writer) *writer = test_writer_create(dir);
	OP_AUTO_FREE char *current = op_asprintf("%s/samples/current", dir);
	size_t coarse;

	for (uint64_t day = 0; day < 6; day++)
		append_busy_hour(writer, TEST_DAY_ZERO + day * OP_DAY);
	op_writer_destroy(op_steal(writer));

	uint64_t size = op_folder_size(AT_FDCWD, current);

	assert_int_equal(bound_days(dir, 2 * size, &coarse), 6);
	assert_int_equal(coarse, 0);
	assert_int_equal(bound_days(dir, size * 3 / 4, &coarse), 6);
	assert_in_range(coarse, 2, 3);
	assert_int_equal(bound_days(dir, size / 6, &coarse), 6);
	assert_int_equal(coarse, 6);
	assert_in_range(bound_days(dir, op_folder_size(AT_FDCWD, current) * 2 / 3, &coarse), 2, 4);
}

TEST(steps_of_the_clock_lose_and_double_nothing)
{
	static const int64_t minutes[] = { 0,	    30,	     61, -120, -119,	30,	 61,
					   5000000, 5000020, 62, 90,   30 * 60, 73 * 60, 75 * 60 };
	TEST_DIR(dir);
	OP_AUTO(op_writer) *writer = bounded_writer(dir, 30 * OP_DAY, 0);
	uint64_t sum = 0;

	for (size_t i = 0; i < OP_ARRAY_SIZE(minutes); i++) {
		uint64_t wall_ns = TEST_DAY_ZERO + (uint64_t)minutes[i] * OP_MINUTE;

		sum += test_append(writer, i, wall_ns, 3, NULL);
		assert_ok(
			op_writer_maintain(writer, (struct op_now){ wall_ns, i * 6 * OP_HOUR, 1 }));
		assert_int_equal(test_session_sum(dir, "current"), sum);
		if (i % 5 == 4) {
			op_writer_destroy(writer);
			writer = bounded_writer(dir, 30 * OP_DAY, 0);
		}
	}
}

TEST(a_damaged_epoch_is_not_merged_away)
{
	TEST_DIR(dir);
	OP_AUTO(op_writer) *writer = test_writer_create(dir);

	for (uint64_t i = 0; i < 5; i++) {
		test_append(writer, i, TEST_DAY_ZERO + i * OP_HOUR, 5, NULL);
		assert_ok(op_writer_seal(writer));
	}
	test_file_write(dir, "samples/current/00000003-00000003/anon", "", 0);
	assert_ok(test_wait(writer, TEST_DAY_ZERO, TEST_DAY_ZERO + 2 * OP_DAY));
	assert_true(test_file_exists(dir, "samples/current/00000001-00000002.merged"));
	assert_true(test_file_exists(dir, "samples/current/00000003-00000003/anon"));
	assert_true(test_file_exists(dir, "samples/current/00000004-00000005.merged"));
}

enum { FLUSHES_IN_A_LIFE = 12, LIVES = 8 };

struct race {
	const char *dir;
	atomic_bool done;
	uint64_t prefixes[FLUSHES_IN_A_LIFE + 1];
	unsigned reads;
	char *fault;
};

static void *read_until_done(void *context)
{
	struct race *race = context;

	for (; !race->fault && !race->done; race->reads++) {
		OP_AUTO(op_pack) *pack = op_pack_create();
		OP_AUTO_BUF warnings = { 0 };
		OP_AUTO(op_error) *error = op_session_read(
			&(struct op_read_options){ .session_dir = race->dir,
						   .session = "current",
						   .notifier = test_notifier(&warnings) },
			pack);
		uint64_t sum = test_pack_sum(pack, false);
		bool whole = false;

		for (size_t i = 0; i <= FLUSHES_IN_A_LIFE; i++)
			whole |= race->prefixes[i] == sum;
		if (!whole || warnings.count || (error && error->code != ENOENT))
			race->fault = op_asprintf("whole: %d; %s%s", whole, op_buf_text(&warnings),
						  error ? error->message : "");
	}
	return NULL;
}

TEST(readers_see_a_whole_beside_flushes_merges_saves_and_resets)
{
	TEST_DIR(dir);
	OP_AUTO(op_writer) *writer = test_writer_create(dir);
	struct race race = { .dir = dir };
	pthread_t reader;

	for (uint64_t i = 0; i < FLUSHES_IN_A_LIFE; i++) {
		OP_AUTO(op_pack) *pack = test_flush_create(i, TEST_DAY_ZERO, 5);

		race.prefixes[i + 1] = race.prefixes[i] + test_pack_sum(pack, false);
	}
	assert_int_equal(pthread_create(&reader, NULL, read_until_done, &race), 0);
	for (uint64_t life = 0; life < LIVES; life++) {
		for (uint64_t i = 0; i < FLUSHES_IN_A_LIFE; i++) {
			uint64_t wall_ns = TEST_DAY_ZERO + i * 8 * OP_HOUR;

			test_append(writer, i, wall_ns, 5, NULL);
			assert_ok(op_writer_maintain(writer, test_now(wall_ns)));
		}
		assert_ok(life % 2 ? op_writer_rotate(writer) : op_writer_reset(writer));
	}
	race.done = true;
	pthread_join(reader, NULL);
	assert_string_equal(race.fault ? race.fault : "", "");
	assert_true(race.reads > 0);
}

struct ambush {
	struct op_writer *writer;
	bool resets, sprung;
};

static void spring(void *context, const char *task OP_UNUSED, uint64_t done,
		   uint64_t total OP_UNUSED)
{
	struct ambush *ambush = context;

	if (done != 1 || ambush->sprung)
		return;
	ambush->sprung = true;
	assert_ok(ambush->resets ?
			  op_writer_reset(ambush->writer) :
			  test_wait(ambush->writer, TEST_DAY_ZERO, TEST_DAY_ZERO + 2 * OP_DAY));
}

TEST(a_reader_starts_again_when_an_epoch_goes_from_under_it)
{
	for (int resets = 0; resets < 2; resets++) {
		TEST_DIR(dir);
		OP_AUTO(op_writer) *writer = test_writer_create(dir);
		OP_AUTO(op_pack) *pack = op_pack_create();
		OP_AUTO_BUF warnings = { 0 };
		struct ambush ambush = { writer, resets, false };
		uint64_t sum = 0;

		for (uint64_t i = 0; i < 3; i++) {
			sum += test_append(writer, i, TEST_DAY_ZERO + i * OP_HOUR, 5, NULL);
			assert_ok(op_writer_seal(writer));
		}
		OP_AUTO(op_error) *error = op_session_read(
			&(struct op_read_options){ .session_dir = dir,
						   .session = "current",
						   .notifier = test_notifier(&warnings),
						   .progress = { spring, &ambush } },
			pack);

		assert_true(ambush.sprung);
		assert_int_equal(error ? error->code : 0, resets ? ENOENT : 0);
		assert_int_equal(warnings.count, 0);
		assert_int_equal(test_pack_sum(pack, false), resets ? 0 : sum);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_is_kept_to_the_minute_when_days_are_merged),
		cmocka_unit_test(max_size_coarsens_the_oldest_days_before_it_removes_any),
		cmocka_unit_test(flushes_can_be_read_by_number_until_they_merge),
		cmocka_unit_test(an_epoch_ends_where_its_tables_are_full),
		cmocka_unit_test(max_age_drops_old_epochs_with_their_symbols_but_no_saved_ones),
		cmocka_unit_test(
			max_size_refuses_the_symbols_of_the_current_session_that_would_pass_it),
		cmocka_unit_test(symbols_give_way_before_samples_and_the_least_worth_first),
		cmocka_unit_test(steps_of_the_clock_lose_and_double_nothing),
		cmocka_unit_test(a_damaged_epoch_is_not_merged_away),
		cmocka_unit_test(readers_see_a_whole_beside_flushes_merges_saves_and_resets),
		cmocka_unit_test(a_reader_starts_again_when_an_epoch_goes_from_under_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
