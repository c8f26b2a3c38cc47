#include "libop/base/clock.h"
#include "libop/base/cursor.h"
#include "libop/base/file.h"
#include "libop/base/intern.h"
#include "libop/base/parallel.h"
#include "libop/base/proc.h"
#include "libop/base/text.h"
#include "libop/cli/cli.h"
#include "tests/unit/test.h"

TEST(table_gives_dense_ids_and_keeps_values)
{
	struct row {
		uint32_t key[3];
		uint32_t hits;
	};
	OP_AUTO_TABLE(struct row) table = { 0 };

	for (uint32_t i = 0; i < 30000; i++)
		op_table_row(&table, hits, { .key = { 7, 7, i % 10000 } })->hits++;
	assert_int_equal(table.count, 10000);
	op_for_each (row, &table) {
		assert_int_equal(row->key[2], row - table.items);
		assert_int_equal(row->hits, 3);
	}
	assert_int_equal(op_table_find(&table, hits, { .key = { 7, 8, 0 } }), OP_NONE);
}

TEST(interned_strings_stay_put)
{
	OP_AUTO_INTERNER strings = { 0 };
	const char *first = op_intern(&strings, "first");

	for (uint64_t i = 0; i < 20000; i++)
		assert_int_equal(op_intern_id(&strings, &i, sizeof(i)), i + 1);
	assert_ptr_equal(op_intern(&strings, "first"), first);
	assert_string_equal(op_intern(&strings, NULL), "");
}

TEST(cursor_reads_what_a_buffer_wrote_and_no_more)
{
	OP_AUTO_BUF buf = { 0 };

	op_buf_varint(&buf, UINT64_MAX);
	op_buf_zigzag(&buf, INT64_MIN);
	op_buf_uint(&buf, 0x1234, 2);
	op_buf_string(&buf, "text");
	op_buf_puts(&buf, "unended");

	struct op_cursor cursor = op_cursor_over(buf.items, buf.count);

	assert_int_equal(op_cursor_varint(&cursor), UINT64_MAX);
	assert_int_equal(op_cursor_zigzag(&cursor), INT64_MIN);
	assert_int_equal(op_cursor_u16(&cursor), 0x1234);
	assert_string_equal(op_cursor_string(&cursor), "text");
	assert_false(cursor.failed);
	assert_string_equal(op_cursor_string(&cursor), "");
	assert_true(cursor.failed);
	assert_int_equal(op_cursor_u8(&cursor), 0);
}

TEST(sizes_and_durations)
{
	uint64_t value;

	assert_true(op_parse_size("1.5 GiB", &value) && value == 3U << 29);
	assert_true(op_parse_size("64k", &value) && value == 65536);
	assert_false(op_parse_size("-1", &value) || op_parse_size("9x", &value));
	assert_true(op_parse_duration("1h30M", &value) && value == 90 * OP_MINUTE);
	assert_true(op_parse_duration("0.25", &value) && value == 250 * OP_MILLISECOND);
	assert_false(op_parse_duration("1h30", &value) || op_parse_duration("", &value));
	assert_false(op_parse_u64("18446744073709551616", &value) || op_parse_u64("0x", &value));
}

TEST(hostile_names_become_printable)
{
	OP_AUTO_FREE char *text = op_printable("caf\xc3\xa9\033[2J\n\xff\xc2\x9b");

	assert_string_equal(text, "caf\xc3\xa9\\x1b[2J\\x0a\\xff\\xc2\\x9b");
	assert_int_equal(op_edit_distance("CYCELS", "cycles"), 1);
}

TEST(no_byte_escapes_notice_anywhere_in_a_long_name)
{
	for (int byte = 1; byte <= UCHAR_MAX; byte++) {
		for (size_t place = 0; place < 20; place++) {
			char name[] = "~ ~ ~ ~ ~ ~ ~ ~ ~ ~ ";

			name[place] = (char)byte;
			OP_AUTO_FREE char *text = op_printable(name);

			assert_int_equal(!strcmp(text, name), byte >= ' ' && byte <= '~');
		}
	}
}

TEST(folders_are_made_listed_and_removed)
{
	TEST_DIR(dir);
	OP_AUTO_FREE char *deep = op_asprintf("%s/a/b/c/", dir);
	OP_AUTO_STRINGS names = { 0 };

	assert_ok(op_make_dirs(deep, 0700));
	assert_ok(op_list_dir(AT_FDCWD, dir, &names));
	assert_int_equal(names.count, 1);
	assert_int_equal(op_file_open_regular(AT_FDCWD, deep), -1);
	assert_error(op_make_dirs("/dev/null", 0700), "not a folder");
}

TEST(links_and_dots_do_not_lead_out_of_a_root)
{
	TEST_DIR(dir);
	OP_AUTO_CLOSE int root_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	OP_AUTO_CLOSE int made_fd = openat(root_fd, "inside", O_CREAT | O_WRONLY | O_CLOEXEC, 0600);
	OP_AUTO_FREE char *from_outside = op_asprintf("%s/inside", dir);

	assert_true(made_fd >= 0);
	assert_int_equal(symlinkat("/inside", root_fd, "within"), 0);
	assert_int_equal(symlinkat(from_outside, root_fd, "beyond"), 0);

	OP_AUTO_CLOSE int fd = op_file_find_in_root(root_fd, "../../within", 0);

	assert_true(fd >= 0);
	assert_int_equal(op_file_find_in_root(root_fd, "beyond", 0), -1);
}

TEST(a_status_number_is_found_by_its_line_and_place)
{
	const char *status = "Name:\tUid:\t9\nUid:\t1\t2\t3\t4\nSigCgt:\t00ff\nNStgid:\t70\t7";
	uint64_t number;

	assert_true(op_proc_number(status, "Uid", 1, 10, &number) && number == 2);
	assert_true(op_proc_number(status, "Uid", OP_PROC_LAST, 10, &number) && number == 4);
	assert_true(op_proc_number(status, "SigCgt", 0, 16, &number) && number == 255);
	assert_true(op_proc_number(status, "NStgid", 5, 10, &number) && number == 7);
	assert_true(!op_proc_number(status, "tgid", 0, 10, &number) && number == 7);
}

TEST(option_prefixes_are_spelt_out_but_not_in_values_or_commands)
{
	const struct poptOption options[] = {
		{ "events", 'e', POPT_ARG_STRING, NULL, 1, NULL, NULL },
		{ "append", 'a', POPT_ARG_NONE, NULL, 2, NULL, NULL },
		POPT_TABLEEND,
	};
	char *argv[] = { "operf", "--event=x", "-ae", "--app", "--app", "ls", "--app" };
	OP_AUTO_FREE const char **words = op_cli_expand_prefixes(7, argv, options, true);

	assert_string_equal(words[1], "--events=x");
	assert_string_equal(words[3], "--app");
	assert_string_equal(words[4], "--append");
	assert_string_equal(words[6], "--app");
	assert_null(words[7]);
}

static void note_thread(void *threads, size_t share)
{
	((pid_t *)threads)[share] += gettid();
}

TEST(each_share_runs_once_and_the_first_on_the_callers_thread)
{
	for (size_t count = 0; count <= OP_MAX_SHARES; count++) {
		pid_t threads[OP_MAX_SHARES] = { 0 };

		op_parallel_run(count, note_thread, threads);
		assert_int_equal(threads[0], count ? gettid() : 0);
		for (size_t i = 1; i < OP_MAX_SHARES; i++)
			assert_true(i < count ? threads[i] && threads[i] != gettid() : !threads[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(table_gives_dense_ids_and_keeps_values),
		cmocka_unit_test(interned_strings_stay_put),
		cmocka_unit_test(cursor_reads_what_a_buffer_wrote_and_no_more),
		cmocka_unit_test(each_share_runs_once_and_the_first_on_the_callers_thread),
		cmocka_unit_test(sizes_and_durations),
		cmocka_unit_test(hostile_names_become_printable),
		cmocka_unit_test(folders_are_made_listed_and_removed),
		cmocka_unit_test(links_and_dots_do_not_lead_out_of_a_root),
		cmocka_unit_test(a_status_number_is_found_by_its_line_and_place),
		cmocka_unit_test(option_prefixes_are_spelt_out_but_not_in_values_or_commands),
		cmocka_unit_test(no_byte_escapes_notice_anywhere_in_a_long_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
