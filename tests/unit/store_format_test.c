/* What goes into a session comes out again, and what is damaged is named. */
#include "libop/base/file.h"
#include "libop/store/container.h"
#include "tests/unit/sessions.h"

#define EPOCH "samples/current/00000001-00000002"

static bool wants_first_event(void *context OP_UNUSED, const struct op_event_info *event)
{
	return !strcmp(event->name, "cpu-clock");
}

static bool wants_some(void *context OP_UNUSED, const struct op_context *who,
		       const struct op_image *image)
{
	return who->tgid != 0 && (image->kind == OP_IMAGE_KERNEL || image->tgid == 41);
}

static void assert_reads_as(const char *dir, const struct op_pack *model,
			    const struct op_selection *selection)
{
	OP_AUTO(op_pack) *read = test_session_read(dir, OP_CURRENT_SESSION, selection);
	OP_AUTO(op_pack) *wanted = op_pack_create();

	op_pack_merge(wanted, model, selection);
	assert_true(wanted->counts.count > 0);
	/* Symbols have no time of their own, so a span leaves out only those of whole parts. */
	if (selection->span.start_wall_ns)
		read->symbols.count = wanted->symbols.count = 0;
	assert_packs_equal(read, wanted);
}

static void assert_all_selections(const char *dir, const struct op_pack *model)
{
	for (unsigned i = 0; i < 3 * 4; i++) {
		struct op_selection selection = { .detail = i % 3 };

		selection.window_ns = i / 3 % 2 ? OP_ONE_WINDOW : 0;
		if (i / 6) {
			selection.span.start_wall_ns = TEST_DAY_ZERO + 15 * OP_SECOND;
			selection.wants_event = wants_first_event;
			selection.wants_count = wants_some;
		}
		assert_reads_as(dir, model, &selection);
	}
}

/* The larger size fills every kind of block, and brings in the totals. */
TEST(every_table_survives_the_journal_and_the_seal)
{
	for (uint32_t size = 60; size <= 24000; size *= 400) {
		TEST_DIR(dir);
		OP_AUTO(op_writer) *writer = test_writer_create(dir);
		OP_AUTO(op_pack) *model = op_pack_create();

		for (uint64_t i = 0; i < 3; i++)
			test_append(writer, i, TEST_DAY_ZERO + i * 10 * OP_SECOND, size, model);
		assert_all_selections(dir, model);
		assert_ok(op_writer_seal(writer));
		assert_false(test_file_exists(dir, "samples/current/journal"));
		assert_all_selections(dir, model);
	}
}

TEST(a_selection_takes_whole_windows_and_only_what_they_refer_to)
{
	OP_AUTO(op_pack) *all = op_pack_create();
	OP_AUTO(op_pack) *taken = op_pack_create();
	OP_AUTO(op_pack) *second = test_flush_create(1, TEST_DAY_ZERO + 10 * OP_SECOND, 40);
	uint64_t expected = 0;

	for (uint64_t i = 0; i < 3; i++) {
		OP_AUTO(op_pack) *pack =
			test_flush_create(i, TEST_DAY_ZERO + i * 10 * OP_SECOND, 40);

		op_pack_merge(all, pack, NULL);
	}
	op_pack_merge(taken, all,
		      &(struct op_selection){ .span = { TEST_DAY_ZERO + 12 * OP_SECOND,
							TEST_DAY_ZERO + 20 * OP_SECOND },
					      .detail = OP_DETAIL_IMAGES,
					      .wants_count = wants_some });
	op_for_each (count, &second->counts)
		if (wants_some(
			    NULL, &second->contexts.items[count->context],
			    &second->images.items[second->locations.items[count->location].image]))
			expected += count->samples;
	assert_int_equal(test_pack_samples(taken), expected);
	assert_int_equal(op_pack_total(taken, OP_NONE, OP_STORED),
			 op_pack_total(second, OP_NONE, OP_STORED));
	assert_int_equal(taken->images.count, 2);
	assert_int_equal(taken->locations.count, 2);
	assert_int_equal(taken->stacks.count + taken->arcs.count + taken->symbols.count, 0);
	assert_int_equal(taken->coverage.count, 1);
	assert_memory_equal(taken->coverage.items, second->windows.items, sizeof(struct op_span));
}

TEST(equal_images_are_joined_and_unused_rows_dropped)
{
	TEST_DIR(dir);
	OP_AUTO(op_writer) *writer = test_writer_create(dir);
	OP_AUTO(op_pack) *pack = op_pack_create();
	struct op_image known = { .name = "/a", .kind = OP_IMAGE_FILE, .id = test_image_id(1) };

	op_pack_window(pack, (struct op_span){ 0, 0 });
	op_pack_event(pack, &(struct op_event_info){ .name = "e" });
	op_pack_context(pack, &(struct op_context){ .application = "/a" });
	for (int32_t i = 0; i < 3; i++) {
		uint32_t image = op_pack_image(pack, &(struct op_image){ .name = "/a", .tgid = i });
		uint32_t location = op_pack_location(pack, image, UINT64_MAX);

		if (i == 2)
			continue;
		op_pack_count(pack,
			      &(struct op_count){ 0, 0, 0, location, OP_STACK_ROOT, 0, 1, 0 });
		op_pack_replace_image(pack, image, &known);
	}
	assert_ok(op_writer_append(writer, pack));
	assert_ok(op_writer_seal(writer));
	OP_AUTO(op_pack) *read = test_session_read(dir, OP_CURRENT_SESSION, NULL);

	assert_int_equal(read->images.count, 1);
	assert_int_equal(read->counts.count, 1);
	assert_int_equal(read->counts.items[0].samples, 2);
}

/* An epoch of two flushes, and a journal of two more. */
static uint64_t make_small_session(const char *dir)
{
	OP_AUTO(op_writer) *writer = test_writer_create(dir);
	uint64_t sum = 0;

	for (uint64_t i = 0; i < 4; i++) {
		sum += test_append(writer, i, TEST_DAY_ZERO + i * 10 * OP_SECOND, 5, NULL);
		if (i == 1)
			assert_ok(op_writer_seal(writer));
	}
	return sum;
}

static struct op_error *read_warning(const char *dir, struct op_buf *warnings, struct op_pack *pack)
{
	return op_session_read(&(struct op_read_options){ .session_dir = dir,
							  .session = OP_CURRENT_SESSION,
							  .notifier = test_notifier(warnings) },
			       pack);
}

/* Returns how many samples are left. */
static uint64_t assert_names_damage(const char *dir, const char *file)
{
	OP_AUTO(op_pack) *pack = op_pack_create();
	OP_AUTO_BUF warnings = { 0 };

	assert_ok(read_warning(dir, &warnings, pack));
	if (!strstr(op_buf_text(&warnings), file))
		fail_msg("%s is not named in: %s", file, op_buf_text(&warnings));
	assert_true(pack->counts.count > 0);
	return test_pack_samples(pack);
}

static struct op_buf contents(const char *dir, const char *file)
{
	OP_AUTO_FREE char *path = op_asprintf("%s/%s", dir, file);
	struct op_buf bytes = { 0 };

	assert_ok(op_file_read(AT_FDCWD, path, 1 << 20, &bytes));
	return bytes;
}

TEST(every_changed_byte_and_every_cut_is_named)
{
	TEST_DIR(dir);
	OP_AUTO_STRINGS files = { 0 };
	uint64_t sum = make_small_session(dir);
	OP_AUTO(op_pack) *whole = test_session_read(dir, OP_CURRENT_SESSION, NULL);

	test_files_list(dir, "samples", &files);
	assert_true(files.count >= 6);
	op_for_each (file, &files) {
		OP_AUTO_BUF bytes = contents(dir, *file);

		for (size_t at = 0; at < bytes.count; at++) {
			bytes.items[at] ^= (uint8_t)(1 << at % 8);
			test_file_write(dir, *file, bytes.items, bytes.count);
			uint64_t left = assert_names_damage(dir, *file);

			assert_true(left <= test_pack_samples(whole));
			/* The sample files stand in for the stacks. */
			if (!strcmp(op_basename(*file), "stacks"))
				assert_int_equal(left, test_pack_samples(whole));
			bytes.items[at] ^= (uint8_t)(1 << at % 8);
			test_file_write(dir, *file, bytes.items, at);
			assert_names_damage(dir, *file);
		}
		test_file_write(dir, *file, bytes.items, bytes.count);
	}
	assert_int_equal(test_session_sum(dir, OP_CURRENT_SESSION), sum);
}

TEST(a_missing_or_misplaced_file_is_named)
{
	TEST_DIR(dir);
	OP_AUTO_STRINGS files = { 0 };

	make_small_session(dir);
	test_files_list(dir, EPOCH, &files);
	OP_AUTO_BUF other = contents(dir, EPOCH "/anon");
	OP_AUTO_FREE char *path = op_asprintf("%s/%s", dir, files.items[0]);

	test_file_write(dir, files.items[0], other.items, other.count);
	assert_names_damage(dir, files.items[0]);
	assert_int_equal(unlink(path), 0);
	assert_names_damage(dir, files.items[0]);
}

TEST(damage_in_the_journal_costs_one_flush_and_is_remembered)
{
	TEST_DIR(dir);
	OP_AUTO(op_pack) *lost = test_flush_create(2, TEST_DAY_ZERO, 5);
	OP_AUTO(op_pack) *pack = op_pack_create();
	OP_AUTO_BUF warnings = { 0 };
	uint64_t sum = make_small_session(dir) - test_pack_sum(lost, false);
	OP_AUTO_BUF journal = contents(dir, "samples/current/journal");

	memset(journal.items + 60, 0, 100);
	test_file_write(dir, "samples/current/journal", journal.items, journal.count);
	OP_AUTO(op_writer) *writer = test_writer_create(dir);

	sum += test_append(writer, 9, TEST_DAY_ZERO + OP_MINUTE, 5, NULL);
	assert_ok(op_writer_seal(writer));
	assert_ok(read_warning(dir, &warnings, pack));
	assert_int_equal(test_pack_sum(pack, false), sum);
	assert_non_null(strstr(op_buf_text(&warnings), "journal from flush 3 on was damaged"));
}

TEST(a_newer_version_is_refused_by_name)
{
	static const char *const files[] = { EPOCH "/index", "samples/current/journal" };

	for (size_t i = 0; i < OP_ARRAY_SIZE(files); i++) {
		TEST_DIR(dir);
		OP_AUTO(op_pack) *pack = op_pack_create();
		OP_AUTO_BUF warnings = { 0 };
		struct op_writer *writer;

		make_small_session(dir);
		OP_AUTO_BUF bytes = contents(dir, files[i]);

		bytes.items[6] = 3;
		uint32_t checksum = htole32(op_checksum(bytes.items, 12));

		memcpy(bytes.items + 12, &checksum, 4);
		test_file_write(dir, files[i], bytes.items, bytes.count);
		assert_error(read_warning(dir, &warnings, pack), "format version 3");
		assert_error(read_warning(dir, &warnings, pack), files[i]);
		assert_error(op_writer_create(&(struct op_writer_options){ .session_dir = dir },
					      &writer),
			     "format version 3");
	}
}

TEST(unknown_sections_are_skipped_only_if_optional)
{
	TEST_DIR(dir);
	OP_AUTO(op_pack) *pack = op_pack_create();
	OP_AUTO_PACKER packer = { 0 };
	uint64_t sum = make_small_session(dir);
	OP_AUTO_BUF index = contents(dir, EPOCH "/index");

	op_buf_string(&packer.columns[0], "from the future");
	op_section_write(&index, &packer, 1001, (struct op_span){ 0 });
	test_file_write(dir, EPOCH "/index", index.items, index.count);
	assert_int_equal(test_session_sum(dir, OP_CURRENT_SESSION), sum);
	op_section_write(&index, &packer, 1002, (struct op_span){ 0 });
	test_file_write(dir, EPOCH "/index", index.items, index.count);
	assert_error(read_warning(dir, NULL, pack), "newer format");
}

/* A merged epoch, an hourly one, a short one, and a journal. `writer` may be NULL. */
static void play_format_1(struct op_writer *writer, struct op_pack *model)
{
	static const struct {
		uint64_t minute, grain_ns;
		bool seal;
	} flushes[] = { { 0, OP_HOUR, true },	    { 70, OP_HOUR, true },
			{ 3000, OP_MINUTE, false }, { 3020, OP_MINUTE, true },
			{ 3100, 0, true },	    { 3101, 0, false } };

	for (size_t i = 0; i < OP_ARRAY_SIZE(flushes); i++) {
		uint64_t start = TEST_DAY_ZERO + flushes[i].minute * OP_MINUTE;
		OP_AUTO(op_pack) *pack = test_flush_create(i, start, 30);

		op_pack_merge(model, pack,
			      &(struct op_selection){ .window_ns = flushes[i].grain_ns });
		if (writer)
			assert_ok(op_writer_append(writer, pack));
		if (writer && flushes[i].seal)
			assert_ok(op_writer_seal(writer));
		if (writer && i == 3)
			assert_ok(test_wait(writer, TEST_DAY_ZERO, start));
	}
}

TEST(a_session_of_format_1_opens_whole)
{
	const char *source = getenv("SOURCE");
	OP_AUTO_FREE char *dir = op_asprintf("%s/tests/data/format-1", source ? source : ".");
	OP_AUTO(op_pack) *model = op_pack_create();

	play_format_1(NULL, model);
	assert_all_selections(dir, model);
}

/* With a folder as its argument, it writes the same session there in today's format. */
static struct op_error *read_and_drop(const struct op_read_options *options)
{
	OP_AUTO(op_pack) *pack = op_pack_create();

	return op_session_read(options, pack);
}

TEST(stacks_past_a_limit_are_refused_with_the_way_out)
{
	TEST_DIR(dir);
	OP_AUTO(op_writer) *writer = test_writer_create(dir);
	OP_AUTO(op_pack) *model = op_pack_create();
	OP_AUTO(op_pack) *pack = op_pack_create();
	struct op_read_options options = { .session_dir = dir };

	test_append(writer, 1, TEST_DAY_ZERO, 300, model);
	test_append(writer, 2, TEST_DAY_ZERO + 10 * OP_SECOND, 300, model);
	options.max_frames = model->stacks.count - 1;
	assert_error(read_and_drop(&options),
		     "distinct stack frames, which is the most that can be read at once; "
		     "choose fewer with since: and until:");
	options.max_frames++;
	options.max_counts = model->counts.count - 1;
	assert_error(read_and_drop(&options), "distinct stacks, which is the most");
	options.max_counts++;
	assert_ok(op_session_read(&options, pack));
	assert_packs_equal(pack, model);
	options.max_frames = options.max_counts = 1;
	options.selection.detail = OP_DETAIL_OFFSETS;
	assert_ok(read_and_drop(&options));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_table_survives_the_journal_and_the_seal),
		cmocka_unit_test(a_selection_takes_whole_windows_and_only_what_they_refer_to),
		cmocka_unit_test(equal_images_are_joined_and_unused_rows_dropped),
		cmocka_unit_test(every_changed_byte_and_every_cut_is_named),
		cmocka_unit_test(a_missing_or_misplaced_file_is_named),
		cmocka_unit_test(damage_in_the_journal_costs_one_flush_and_is_remembered),
		cmocka_unit_test(a_newer_version_is_refused_by_name),
		cmocka_unit_test(unknown_sections_are_skipped_only_if_optional),
		cmocka_unit_test(a_session_of_format_1_opens_whole),
		cmocka_unit_test(stacks_past_a_limit_are_refused_with_the_way_out),
	};

	if (argc == 2) {
		OP_AUTO(op_writer) *writer = test_writer_create(argv[1]);
		OP_AUTO(op_pack) *model = op_pack_create();

		play_format_1(writer, model);
		return 0;
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
