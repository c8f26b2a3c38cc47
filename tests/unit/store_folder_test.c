/* The session folder: its lock, its sessions, who may use it, and OProfile's data in it. */
#include <sys/stat.h>

#include "libop/base/file.h"
#include "tests/unit/sessions.h"

enum { STRANGER = 54321, GROUP = 54322 };

static struct op_error *try_writer(const char *dir, const char *below)
{
	OP_AUTO_FREE char *path = op_asprintf("%s%s", dir, below);
	OP_AUTO(op_writer) *writer = NULL;

	return op_writer_create(&(struct op_writer_options){ .session_dir = path }, &writer);
}

static void need_root(void)
{
	if (geteuid() == 0)
		return;
	print_message("only root can make another user's files\n");
	skip();
}

TEST(one_writer_at_a_time)
{
	TEST_DIR(dir);
	OP_AUTO_FREE char *holder = op_asprintf("process %d is already", getpid());
	struct op_writer *writer = test_writer_create(dir);

	assert_error(try_writer(dir, ""), holder);
	op_writer_destroy(writer);
	assert_ok(try_writer(dir, ""));
}

static struct op_id id_of(const char *dir, const char *session)
{
	OP_AUTO_SESSION_INFO info = { 0 };

	assert_ok(op_session_describe(
		&(struct op_read_options){ .session_dir = dir, .session = session }, &info));
	return info.id;
}

TEST(save_rotate_and_reset)
{
	TEST_DIR(dir);
	OP_AUTO(op_writer) *writer = test_writer_create(dir);
	OP_AUTO_STRINGS names = { 0 };
	bool saved;

	assert_ok(op_writer_save(writer, "a", &saved));
	assert_false(saved);
	uint64_t first = test_append(writer, 1, TEST_DAY_ZERO, 9, NULL);
	struct op_id id = id_of(dir, "current");

	assert_error(op_writer_save(writer, "../a", &saved), "cannot name a session");
	assert_error(op_writer_save(writer, "current", &saved), "already exists");
	assert_ok(op_writer_save(writer, "a", &saved));
	assert_true(saved);
	assert_error(op_writer_save(writer, "a", &saved), "already exists");
	for (uint64_t seed = 2; seed < 4; seed++) {
		uint64_t sum = test_append(writer, seed, TEST_DAY_ZERO, 9, NULL);

		assert_ok(op_writer_rotate(writer));
		assert_ok(op_writer_rotate(writer));
		assert_int_equal(test_session_sum(dir, "previous"), sum);
	}
	test_append(writer, 4, TEST_DAY_ZERO, 9, NULL);
	struct op_id later = id_of(dir, "current"), moved = id_of(dir, "a");

	assert_true(op_id_equal(&id, &moved));
	assert_false(op_id_equal(&id, &later));
	assert_ok(op_writer_reset(writer));
	assert_int_equal(test_session_sum(dir, "current"), 0);
	assert_int_equal(test_session_sum(dir, "a"), first);
	assert_ok(op_session_list(dir, &names));
	assert_int_equal(names.count, 3);
}

TEST(oprofiles_data_is_neither_read_nor_touched)
{
	static const char *const theirs[] = { "abi",
					      "lock",
					      "samples/operf.log",
					      "samples/current/{root}/bin/x/cycles.1.0.all.all.all",
					      "samples/current/stats/total_samples",
					      "samples/previous/{kern}/vmlinux/cycles" };
	TEST_DIR(dir);
	OP_AUTO(op_pack) *pack = op_pack_create();
	OP_AUTO_FREE char *advice = op_asprintf("opimport --session-dir=NEW %s", dir);
	struct op_read_options options = { .session_dir = dir, .session = "current" };
	OP_AUTO_STRINGS names = { 0 };
	bool saved;

	for (size_t i = 0; i < OP_ARRAY_SIZE(theirs); i++)
		test_file_write(dir, theirs[i], "DAE\n", 4);
	assert_error(op_session_read(&options, pack), advice);
	OP_AUTO(op_writer) *writer = test_writer_create(dir);
	uint64_t sum = test_append(writer, 1, TEST_DAY_ZERO, 9, NULL);

	assert_int_equal(test_session_sum(dir, "current"), sum);
	assert_ok(op_writer_rotate(writer));
	assert_int_equal(test_session_sum(dir, "previous"), sum);
	test_append(writer, 2, TEST_DAY_ZERO, 9, NULL);
	assert_error(op_writer_save(writer, "previous", &saved), "already exists");
	assert_ok(op_writer_reset(writer));
	assert_error(op_session_read(&options, pack), advice);
	assert_ok(op_session_list(dir, &names));
	assert_int_equal(names.count, 1);
	assert_string_equal(names.items[0], "previous");
	for (size_t i = 0; i < OP_ARRAY_SIZE(theirs); i++) {
		OP_AUTO_FREE char *path = op_asprintf("%s/%s", dir, theirs[i]);
		OP_AUTO_FREE char *text = op_file_read_value(AT_FDCWD, path);

		assert_string_equal(text, "DAE");
	}
}

static void assert_modes(const char *dir, mode_t mode, gid_t group)
{
	OP_AUTO_STRINGS files = { 0 };
	struct stat status;

	test_files_list(dir, "samples", &files);
	test_files_list(dir, "symbols", &files);
	op_for_each (file, &files) {
		OP_AUTO_FREE char *path = op_asprintf("%s/%s", dir, *file);

		for (mode_t wanted = mode & 0666; strlen(path) > strlen(dir); wanted = mode) {
			assert_int_equal(stat(path, &status), 0);
			assert_int_equal(status.st_mode & 0777, wanted);
			assert_true(!(mode & 070) || status.st_gid == group);
			*strrchr(path, '/') = '\0';
		}
	}
}

TEST(files_are_private_unless_a_group_may_read_them)
{
	TEST_DIR(dir);
	gid_t group = geteuid() ? getegid() : GROUP;
	mode_t old_mask = umask(0);

	for (uint32_t round = 0; round < 3; round++) {
		OP_AUTO(op_writer) *writer = NULL;

		assert_ok(op_writer_create(
			&(struct op_writer_options){ .session_dir = dir,
						     .share_with_group = round == 1,
						     .group = group },
			&writer));
		test_append(writer, round, TEST_DAY_ZERO, 9, NULL);
		assert_ok(op_writer_seal(writer));
		test_append(writer, round, TEST_DAY_ZERO, 9, NULL);
		assert_ok(test_keep(writer, test_image_id(round), 10));
		assert_modes(dir, round == 1 ? 0750 : 0700, group);
	}
	umask(old_mask);
}

TEST(a_folder_that_others_can_write_or_swap_is_refused)
{
	TEST_DIR(dir);
	OP_AUTO_CLOSE int fd = open(dir, O_RDONLY | O_CLOEXEC);

	assert_int_equal(chmod(dir, 0777), 0);
	assert_error(try_writer(dir, ""), "other users could write");
	assert_error(try_writer(dir, "/s"), "other users could swap");
	assert_false(test_file_exists(dir, "s"));
	assert_int_equal(chmod(dir, 01777), 0);
	assert_error(try_writer(dir, ""), "other users could write");
	assert_ok(try_writer(dir, "/s//t/"));
	assert_int_equal(symlinkat("s/t", fd, "link"), 0);
	assert_ok(try_writer(dir, "/link"));
	assert_int_equal(symlinkat("loop", fd, "loop"), 0);
	assert_error(try_writer(dir, "/loop"), "symbolic links");
	assert_error(try_writer(dir, "/link/writer.lock"), "is not a folder");
	assert_int_equal(symlinkat("t/samples", fd, "s/samples"), 0);
	assert_error(try_writer(dir, "/s"), "is a link or a file");
	assert_int_equal(symlinkat("t", fd, "s/t/samples/current"), 0);
	assert_error(try_writer(dir, "/s/t"), "is a link or a file");
}

TEST(another_users_folder_is_refused_unless_they_ran_sudo)
{
	need_root();
	TEST_DIR(dir);
	OP_AUTO_CLOSE int fd = open(dir, O_RDONLY | O_CLOEXEC);

	assert_int_equal(mkdirat(fd, "home", 0755), 0);
	assert_int_equal(symlinkat(".", fd, "link"), 0);
	assert_int_equal(fchownat(fd, "home", STRANGER, GROUP, 0), 0);
	assert_int_equal(fchownat(fd, "link", STRANGER, GROUP, AT_SYMLINK_NOFOLLOW), 0);
	unsetenv("SUDO_UID");
	assert_error(try_writer(dir, "/home"), "belongs to another user");
	assert_error(try_writer(dir, "/home/oprofile_data"), "could swap");
	assert_error(try_writer(dir, "/link/s"), "a link that another user");
	setenv("SUDO_UID", "54321", 1);
	assert_ok(try_writer(dir, "/home/oprofile_data"));
	assert_ok(try_writer(dir, "/home"));
	assert_int_equal(fchmodat(fd, "home", 0775, 0), 0);
	assert_error(try_writer(dir, "/home/oprofile_data"), "could swap");
	unsetenv("SUDO_UID");
}

TEST(a_writer_stays_with_the_folder_that_it_opened)
{
	TEST_DIR(dir);
	OP_AUTO_FREE char *path = op_asprintf("%s/a", dir);
	OP_AUTO_FREE char *moved = op_asprintf("%s/b", dir);
	OP_AUTO(op_writer) *writer = test_writer_create(path);

	assert_int_equal(rename(path, moved), 0);
	assert_int_equal(mkdir(path, 0700), 0);
	uint64_t sum = test_append(writer, 1, TEST_DAY_ZERO, 9, NULL);

	assert_ok(op_writer_seal(writer));
	assert_int_equal(test_session_sum(moved, "current"), sum);
	assert_int_equal(rmdir(path), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_writer_at_a_time),
		cmocka_unit_test(save_rotate_and_reset),
		cmocka_unit_test(oprofiles_data_is_neither_read_nor_touched),
		cmocka_unit_test(files_are_private_unless_a_group_may_read_them),
		cmocka_unit_test(a_folder_that_others_can_write_or_swap_is_refused),
		cmocka_unit_test(another_users_folder_is_refused_unless_they_ran_sudo),
		cmocka_unit_test(a_writer_stays_with_the_folder_that_it_opened),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
