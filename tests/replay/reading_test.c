/* Where records are not enough and the host is read, which shows a later time than they do. */
#include "daemon/host/linux.h"
#include "tests/replay/scenario.h"
#include "tests/unit/test.h"

#define APP "exec 10 app; mmap 10 1000 2000 0 /bin/app;"
#define RUNNING "running 10 /bin/app; has 10 1000 2000 0 /bin/app;"

TEST(a_process_that_was_never_announced_is_read_when_sampled)
{
	assert_replay(RUNNING "user 10 1010 3; kernel 10 ffffffff81000010; round",
		      "app app+10 3; app kallsyms+ffffffff81000010 1");
}

TEST(code_that_mremap_moved_is_found)
{
	assert_replay(APP "mmap 10 5000 6000 0 //anon;" RUNNING "has 10 9000 b000 0 //anon;"
			  "user 10 5010; user 10 9010 2; round",
		      "app anon (tgid:10 range:0x5000-0x5fff)+10 1; "
		      "app anon (tgid:10 range:0x9000-0xafff)+10 2");
}

TEST(code_moved_onto_a_library_does_not_take_its_name)
{
	assert_replay(APP "mmap 10 9000 a000 0 /a.so; user 10 9010; round;"
			  "mmap 10 5000 6000 0 //anon;" RUNNING
			  "has 10 9000 a000 0 //anon; user 10 9010 2",
		      "app a.so+10 1; app anon (tgid:10 range:0x9000-0x9fff)+10 2");
}

TEST(a_reading_does_not_name_samples_from_before_a_change)
{
	/*
	 * The host has b.so by the time it is read, but the record of that comes after the sample.
	 */
	assert_replay(RUNNING
		      "has 10 5000 6000 0 /b.so;"
		      "user 10 5010; user 10 1010; mmap 10 5000 6000 0 /b.so; user 10 5020; round",
		      "[unknown] [unknown]+5010 1; app app+10 1; app b.so+20 1");
	assert_replay(
		APP
		"mmap 10 5000 6000 0 /a.so; mmap 10 8000 9000 0 //anon;" RUNNING
		"has 10 5000 6000 0 /b.so; user 10 5010; mmap 10 5000 6000 0 /b.so; user 10 5020",
		"app a.so+10 1; app b.so+20 1");
}

TEST(nor_from_before_an_exec_or_the_reuse_of_the_pid)
{
	assert_replay(RUNNING "user 10 1010;" APP "user 10 1020",
		      "[unknown] [unknown]+1010 1; app app+20 1");
	assert_replay("exec 9 app; mmap 9 1000 2000 0 /bin/app;" RUNNING
		      "user 10 1010; exit 10; fork 10 9; user 10 1020",
		      "[unknown] [unknown]+1010 1; app app+20 1");
}

TEST(after_a_loss_the_maps_are_read_again)
{
	assert_replay(APP "mmap 10 5000 6000 0 /a.so; user 10 5010; round;" RUNNING
			  "has 10 5000 6000 0 /b.so; lost 7; user 10 5010 2; round",
		      "app a.so+10 1; app b.so+10 2");
}

TEST(a_reading_that_directly_follows_a_gap_replaces_the_program)
{
	assert_replay(
		APP "user 10 1010; round; overflow; running 10 /bin/ls; has 10 1000 2000 0 /bin/ls;"
		    "sleep 5; scan; sleep 5; user 10 1010",
		"app app+10 1; ls ls+10 1");
}

TEST(a_full_ring_is_a_loss_before_the_kernel_says_so)
{
	OP_AUTO(op_pack) *pack = replay(APP "user 10 1010; overflow; user 10 1010 2; round; lost 3;"
					    "exec 11 ls; mmap 11 1000 2000 0 /bin/ls; user 11 1010",
					&(struct replay_options){ 0 });
	OP_AUTO_FREE char *summary = replay_summary(pack);

	/* The process had gone, so nothing could say what it had mapped by then. */
	assert_string_equal(summary, "app [unknown]+1010 2; app app+10 1; ls ls+10 1");
	assert_int_equal(op_pack_total(pack, OP_NONE, OP_UNKNOWN_MAPS_LOST), 2);
	assert_int_equal(op_pack_total(pack, OP_NONE, OP_KERNEL_LOST), 3);
}

TEST(maps_text_is_parsed)
{
	char text[] = "40000000-4043e000 rwxp 00000000 00:00 0 \n"
		      "7f00-8000 r--p 00000000 fe:01 12   /lib/data\n"
		      "8000-9000 r-xp 00026000 fe:01 12   /a b\\012c (deleted)\n"
		      "garbage";
	OP_CLEANUP(opd_snapshot_deinit) struct opd_snapshot snapshot = { 0 };

	opd_parse_maps(text, &snapshot);
	assert_int_equal(snapshot.mappings.count, 2);
	assert_int_equal(snapshot.mappings.items[0].end, 0x4043e000);
	assert_string_equal(snapshot.mappings.items[0].path, "");
	assert_int_equal(snapshot.mappings.items[1].file_offset, 0x26000);
	assert_int_equal(snapshot.mappings.items[1].inode, 12);
	assert_string_equal(snapshot.mappings.items[1].path, "/a b\nc (deleted)");
}

TEST(a_module_at_address_zero_costs_only_itself)
{
	char text[] = "codeless 16384 0 - Live 0x0000000000000000\n"
		      "md4 8192 1 a,b, Live 0xffffffffc0001000 (OE)\n";
	OP_AUTO_FREE struct opd_kernel_region_vec modules = { 0 };

	opd_parse_modules(text, &modules);
	assert_int_equal(modules.count, 1);
	assert_string_equal(modules.items[0].name, "md4");
	assert_int_equal(modules.items[0].end, 0xffffffffc0003000);
}

TEST(the_v1_cgroup_is_the_one_that_says_the_most)
{
	static const char *const cases[][2] = {
		{ "4:memory:/other\n3:cpu,cpuacct:/batch\n0::/", "/batch" },
		{ "3:cpu,cpuacct:/a.slice\n1:name=systemd:/a.slice/b:c.service",
		  "/a.slice/b:c.service" },
		{ "4:memory:/docker/1\n3:cpu:/\n0::/", "/docker/1" },
		{ "3:cpu:/\n2:freezer:/x:cpu:/y\nbroken", "none" },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(cases); i++) {
		OP_AUTO_FREE char *path = opd_choose_v1_cgroup(cases[i][0]);

		assert_string_equal(path ?: "none", cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_process_that_was_never_announced_is_read_when_sampled),
		cmocka_unit_test(code_that_mremap_moved_is_found),
		cmocka_unit_test(code_moved_onto_a_library_does_not_take_its_name),
		cmocka_unit_test(a_reading_does_not_name_samples_from_before_a_change),
		cmocka_unit_test(nor_from_before_an_exec_or_the_reuse_of_the_pid),
		cmocka_unit_test(after_a_loss_the_maps_are_read_again),
		cmocka_unit_test(a_reading_that_directly_follows_a_gap_replaces_the_program),
		cmocka_unit_test(a_full_ring_is_a_loss_before_the_kernel_says_so),
		cmocka_unit_test(maps_text_is_parsed),
		cmocka_unit_test(the_v1_cgroup_is_the_one_that_says_the_most),
		cmocka_unit_test(a_module_at_address_zero_costs_only_itself),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
