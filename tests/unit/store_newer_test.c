/* Format 2: what it has room for, and what becomes of all that a later release adds to it. */
#include "libop/base/file.h"
#include "libop/store/builder.h"
#include "tests/unit/sessions.h"

#define JOURNAL "samples/current/journal"
#define CARRIED "from a later release"

enum { UNKNOWN_KIND = 99, UNKNOWN_COLUMN = 7, UNKNOWN_OPTIONAL = 1001, UNKNOWN_REQUIRED = 1002 };

static const struct op_extra *unknown_cell(struct op_pack *pack, uint8_t value)
{
	const struct {
		uint32_t size;
		uint8_t bytes[3];
	} cell = { 3, { UNKNOWN_COLUMN, 1, value } };

	return op_extra_intern(&pack->strings, (const struct op_extra *)&cell);
}

static uint32_t add_process(struct op_pack *pack, const char *started)
{
	const struct op_label labels[] = { { OP_LABEL_STARTED, started },
					   { OP_LABEL_MAIN, "/srv/app.py" },
					   { "unheard of", "kept" } };

	return op_pack_context(
		pack,
		&(struct op_context){ "/usr/bin/python3", "/", "python3", 42, -1, -1,
				      .extra = op_extra_from_labels(&pack->strings, labels, 3) });
}

static void add_count(struct op_pack *pack, uint32_t event, uint32_t context, uint32_t location,
		      uint64_t period)
{
	uint32_t callers = op_pack_stack(pack, OP_STACK_ROOT, location);

	op_pack_count(pack,
		      &(struct op_count){ 0, event, context, location, callers, 0, 1, period });
	op_pack_tally(pack, &(struct op_tally){ 0, event, OP_STORED, 0, 1 });
	op_pack_load(pack, &(struct op_load){ pack->windows.items[0].start_wall_ns / OP_SECOND +
						      context % 10,
					      event, context, 1, period });
}

/* The session in tests/data/format-2 was made from these, so they must not change. */
static struct op_pack *rich_flush_create(uint64_t seed, uint64_t start_wall_ns)
{
	struct op_pack *pack = test_flush_create(seed, start_wall_ns, 8);
	uint32_t script =
		op_pack_image(pack, &(struct op_image){ "/srv/app.py", .kind = OP_IMAGE_SCRIPT });
	uint64_t function = UINT64_C(0xfedcba9876) << OP_SCRIPT_LINE_BITS;
	uint32_t line = op_pack_location(pack, script, function + 12);

	op_pack_symbol(pack,
		       &(struct op_symbol){ "handle", function, script, 1 << OP_SCRIPT_LINE_BITS });
	add_count(pack, 0, add_process(pack, "1000"), line, 1000);
	for (uint64_t kind = OP_WAIT_SLEEPING; kind <= OP_WAIT_RUNNABLE; kind *= 2)
		add_count(pack,
			  op_pack_event(pack, &(struct op_event_info){ "off-cpu", .unit_mask = kind,
								       .flags = OP_EVENT_WAIT |
										OP_EVENT_CLOCK }),
			  add_process(pack, "2000"), line, kind * 2 * OP_SECOND + seed);
	/* Each of these pairs differs in nothing that this release knows. */
	for (uint8_t value = 0; value < 2; value++) {
		const struct op_extra *extra = unknown_cell(pack, value);
		uint32_t image = op_pack_image(
			pack, &(struct op_image){ "novel", .kind = UNKNOWN_KIND, .extra = extra });

		add_count(pack,
			  op_pack_event(pack, &(struct op_event_info){ "novel", .count = 5,
								       .flags = 1 << 20,
								       .extra = extra }),
			  op_pack_context(pack, &(struct op_context){ "/twin", "", "", -1, -1, -1,
								      .extra = extra }),
			  op_pack_location(pack, image, 16), 5);
	}
	return pack;
}

static struct op_buf contents(const char *dir, const char *file)
{
	OP_AUTO_FREE char *path = op_asprintf("%s/%s", dir, file);
	struct op_buf bytes = { 0 };

	assert_ok(op_file_read(AT_FDCWD, path, 1 << 20, &bytes));
	return bytes;
}

/* Adds a frame of `pack`, which may be NULL, and `more`, as a later release would. */
static void append_frame(const char *dir, const struct op_pack *pack, const struct op_buf *more)
{
	OP_AUTO_SESSION_INFO info = { 0 };
	OP_AUTO_BUF journal = contents(dir, JOURNAL);
	OP_AUTO_BUF frame = { 0 };
	OP_AUTO_PACKER packer = { 0 };

	assert_ok(op_session_describe(&(struct op_read_options){ dir }, &info));
	uint64_t flush = info.parts.items[info.parts.count - 1].last_flush + 1;
	struct op_head head = { info.id, flush, flush,
				info.parts.items[info.parts.count - 1].span };

	if (pack)
		assert_ok(op_frame_build(pack, &head, &frame));
	size_t body_size = (size_t)head.body_size;

	head.body_size += more->count;
	op_head_write(&journal, &packer, OP_FILE_FRAME, &head);
	if (pack)
		op_buf_append(&journal, frame.items + frame.count - body_size, body_size);
	op_buf_append(&journal, more->items, more->count);
	test_file_write(dir, JOURNAL, journal.items, journal.count);
}

static struct op_buf section_with(uint32_t type, size_t column, const char *text)
{
	OP_AUTO_PACKER packer = { 0 };
	struct op_buf section = { 0 };

	op_buf_string(&packer.columns[column], text);
	op_section_write(&section, &packer, type, (struct op_span){ 0 });
	return section;
}

static size_t count_in_files(const char *dir, const struct op_buf *wanted)
{
	OP_AUTO_STRINGS files = { 0 };
	size_t count = 0;

	test_files_list(dir, "samples", &files);
	op_for_each (file, &files) {
		OP_AUTO_BUF bytes = contents(dir, *file);
		const uint8_t *end = bytes.items + bytes.count;

		for (const uint8_t *at = bytes.items;
		     at && (at = memmem(at, (size_t)(end - at), wanted->items, wanted->count));
		     at++)
			count++;
	}
	return count;
}

/* A merged epoch, one to the minute, and a journal. Each flush has a second frame after it. */
static void play_format_2(const char *dir, uint64_t merged_grain_ns, struct op_pack *model)
{
	const struct {
		uint64_t minute, grain_ns;
		bool seal;
	} flushes[] = { { 0, merged_grain_ns, true },
			{ 70, merged_grain_ns, true },
			{ 3000, OP_MINUTE, false },
			{ 3020, OP_MINUTE, true },
			{ 3100, 0, false } };
	OP_AUTO_BUF unknown = section_with(UNKNOWN_OPTIONAL, 0, CARRIED);

	for (size_t i = 0; i < OP_ARRAY_SIZE(flushes); i++) {
		uint64_t start = TEST_DAY_ZERO + flushes[i].minute * OP_MINUTE;
		OP_AUTO(op_pack) *pack = rich_flush_create(i, start);

		op_pack_merge(model, pack,
			      &(struct op_selection){ .window_ns = flushes[i].grain_ns });
		if (!dir)
			continue;
		OP_AUTO(op_writer) *writer = test_writer_create(dir);

		assert_ok(op_writer_append(writer, pack));
		op_writer_destroy(writer);
		append_frame(dir, NULL, &unknown);
		writer = test_writer_create(dir);
		if (flushes[i].seal)
			assert_ok(op_writer_seal(writer));
		if (i == 3)
			assert_ok(test_wait(writer, TEST_DAY_ZERO, start));
	}
}

static void assert_is_format_2(const char *dir, uint64_t merged_grain_ns)
{
	OP_AUTO(op_pack) *model = op_pack_create();
	OP_AUTO(op_pack) *read = test_session_read(dir, OP_CURRENT_SESSION, NULL);
	OP_AUTO_BUF unknown = section_with(UNKNOWN_OPTIONAL, 0, CARRIED);
	size_t processes = 0;

	play_format_2(NULL, merged_grain_ns, model);
	assert_packs_equal(read, model);
	assert_true(test_file_exists(dir, "samples/current/00000001-00000004.merged"));
	assert_int_equal(count_in_files(dir, &unknown), 5);
	assert_int_equal(read->load.count, 5 * 6);
	assert_int_equal(read->events.count, 2 + 3 + 2);
	op_for_each (context, &read->contexts) {
		if (!op_extra_label(context->extra, OP_LABEL_STARTED))
			continue;
		processes++;
		assert_string_equal(op_extra_label(context->extra, OP_LABEL_MAIN), "/srv/app.py");
		assert_string_equal(op_extra_label(context->extra, "unheard of"), "kept");
	}
	assert_int_equal(processes, 2);
}

TEST(all_that_is_new_or_unknown_survives_sealing_and_merging)
{
	TEST_DIR(dir);
	OP_AUTO(op_pack) *model = op_pack_create();

	play_format_2(dir, OP_MINUTE, model);
	assert_is_format_2(dir, OP_MINUTE);
}

static char *data_dir(const char *name)
{
	const char *source = getenv("SOURCE");

	return op_asprintf("%s/tests/data/%s", source ? source : ".", name);
}

TEST(a_session_of_format_2_opens_whole)
{
	OP_AUTO_FREE char *dir = data_dir("format-2");

	assert_is_format_2(dir, OP_HOUR);
}

TEST(the_load_comes_with_its_window_and_keeps_its_seconds)
{
	OP_AUTO_FREE char *dir = data_dir("format-2");
	OP_AUTO(op_pack) *first = rich_flush_create(0, TEST_DAY_ZERO);
	const struct op_load *wanted = &first->load.items[0];
	struct op_selection selection = { { wanted->wall_second * OP_SECOND,
					    (wanted->wall_second + 1) * OP_SECOND } };
	OP_AUTO(op_pack) *read = test_session_read(dir, OP_CURRENT_SESSION, &selection);

	assert_int_equal(read->load.count, 6);
	assert_int_equal(read->load.items[0].wall_second, wanted->wall_second);
	assert_int_equal(read->load.items[0].period, wanted->period);
	assert_string_equal(op_extra_label(read->contexts.items[read->load.items[0].context].extra,
					   OP_LABEL_STARTED),
			    "1000");
}

TEST(a_session_of_format_1_can_be_appended_to_and_then_bears_version_2)
{
	TEST_DIR(dir);
	OP_AUTO_FREE char *old = data_dir("format-1");
	OP_AUTO_STRINGS files = { 0 };
	uint64_t sum = test_session_sum(old, OP_CURRENT_SESSION);

	test_files_list(old, "samples", &files);
	op_for_each (file, &files) {
		OP_AUTO_BUF bytes = contents(old, *file);

		test_file_write(dir, *file, bytes.items, bytes.count);
	}
	OP_AUTO(op_writer) *writer = test_writer_create(dir);
	OP_AUTO(op_pack) *pack = rich_flush_create(9, TEST_DAY_ZERO + 3102 * OP_MINUTE);

	assert_ok(op_writer_append(writer, pack));
	sum += test_pack_sum(pack, false);
	assert_int_equal(test_session_sum(dir, OP_CURRENT_SESSION), sum);
	OP_AUTO_BUF journal = contents(dir, JOURNAL);

	assert_int_equal(journal.items[strlen(OP_MAGIC)], 2);
	assert_ok(op_writer_seal(writer));
	assert_ok(test_wait(writer, TEST_DAY_ZERO + 3102 * OP_MINUTE, TEST_DAY_ZERO + 5 * OP_DAY));
	assert_true(test_file_exists(dir, "samples/current/00000003-00000007.merged"));
	assert_int_equal(test_session_sum(dir, OP_CURRENT_SESSION), sum);
}

/* Two contexts that differ only in a column that does not say where each row's share ends. */
static struct op_buf twin_contexts(void)
{
	OP_AUTO_PACKER packer = { 0 };
	struct op_buf section = { 0 };

	op_buf_append(&packer.columns[0], "\1\1\1\1\1\1", 6);
	op_buf_append(&packer.columns[1], "/a\0\0\0/a\0\0\0", 10);
	op_buf_append(&packer.columns[2], "\x11\x22", 2);
	op_section_write(&section, &packer, OP_SECTION_CONTEXTS, (struct op_span){ 0 });
	return section;
}

TEST(a_frame_that_is_not_understood_is_never_sealed)
{
	struct {
		struct op_buf section;
		const char *why;
		bool reads_clean;
	} cases[] = {
		{ twin_contexts(), "columns from a newer release", true },
		{ section_with(OP_SECTION_NOTES, 4, CARRIED), "columns", true },
		{ section_with(OP_SECTION_SAMPLES, OP_MAX_COLUMNS - 1, CARRIED), "columns", true },
		{ section_with(OP_SECTION_SAMPLES, 0, CARRIED), "malformed", false },
		{ section_with(OP_SECTION_ACCOUNT, 0, CARRIED), "malformed", false },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(cases); i++) {
		TEST_DIR(dir);
		OP_AUTO_BUF section = cases[i].section;
		OP_AUTO(op_writer) *writer = test_writer_create(dir);
		uint64_t sum = test_append(writer, 1, TEST_DAY_ZERO, 5, NULL);

		op_writer_destroy(writer);
		append_frame(dir, NULL, &section);
		writer = test_writer_create(dir);
		sum += test_append(writer, 2, TEST_DAY_ZERO, 5, NULL);
		assert_error(op_writer_seal(writer), cases[i].why);
		assert_int_equal(count_in_files(dir, &section), 1);
		if (cases[i].reads_clean)
			assert_int_equal(test_session_sum(dir, OP_CURRENT_SESSION), sum);
	}
}

static void add_to_index(const char *dir, const char *index, const struct op_buf *section)
{
	OP_AUTO_BUF bytes = contents(dir, index);

	op_buf_append(&bytes, section->items, section->count);
	test_file_write(dir, index, bytes.items, bytes.count);
}

TEST(an_epoch_that_is_not_understood_is_neither_merged_nor_removed)
{
	TEST_DIR(dir);
	OP_AUTO_BUF columns = section_with(OP_SECTION_NOTES, 4, CARRIED);
	OP_AUTO_BUF required = section_with(UNKNOWN_REQUIRED, 0, CARRIED);
	struct op_writer_options bounded = { dir, .max_size = 1, .max_age_ns = OP_HOUR };
	OP_AUTO(op_writer) *writer = test_writer_create(dir);
	uint64_t sum = 0;

	for (uint64_t hour = 0; hour < 3; hour++) {
		sum += test_append(writer, hour, TEST_DAY_ZERO + hour * OP_HOUR, 5, NULL);
		assert_ok(op_writer_seal(writer));
	}
	add_to_index(dir, "samples/current/00000001-00000001/index", &columns);
	assert_ok(test_wait(writer, TEST_DAY_ZERO, TEST_DAY_ZERO + 3 * OP_DAY));
	assert_true(test_file_exists(dir, "samples/current/00000002-00000003.merged"));
	assert_int_equal(count_in_files(dir, &columns), 1);
	assert_int_equal(test_session_sum(dir, OP_CURRENT_SESSION), sum);

	op_writer_destroy(op_steal(writer));
	add_to_index(dir, "samples/current/00000001-00000001/index", &required);
	assert_error(op_writer_create(&bounded, &writer), "newer format");
	assert_int_equal(count_in_files(dir, &required), 1);
}

/* With a folder as its argument, it writes the session of tests/data/format-2 there. */
int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(all_that_is_new_or_unknown_survives_sealing_and_merging),
		cmocka_unit_test(a_session_of_format_2_opens_whole),
		cmocka_unit_test(the_load_comes_with_its_window_and_keeps_its_seconds),
		cmocka_unit_test(a_session_of_format_1_can_be_appended_to_and_then_bears_version_2),
		cmocka_unit_test(a_frame_that_is_not_understood_is_never_sealed),
		cmocka_unit_test(an_epoch_that_is_not_understood_is_neither_merged_nor_removed),
	};

	if (argc == 2) {
		OP_AUTO(op_pack) *model = op_pack_create();

		play_format_2(argv[1], OP_MINUTE, model);
		return 0;
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
