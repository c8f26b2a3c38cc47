/* Following processes through their records. */
#include "tests/replay/scenario.h"
#include "tests/unit/test.h"

#define APP "exec 10 app; mmap 10 1000 2000 0 /bin/app;"
#define KERNEL "ffffffff81000010"

TEST(a_sample_waits_for_the_fork_in_another_ring)
{
	assert_replay(APP "fork 11 10; cpu 1; user 11 1010; cpu 0; exec 11 ls;"
			  "cpu 2; mmap 11 1000 2000 0 /bin/ls; cpu 3; user 11 1020",
		      "app app+10 1; ls ls+20 1");
}

TEST(samples_after_exit_keep_their_application)
{
	assert_replay(APP "exit 10; kernel 10 " KERNEL " 2; round; kernel 10 " KERNEL ";"
			  "kernel -1 " KERNEL,
		      "[exiting] kallsyms+" KERNEL " 1; app kallsyms+" KERNEL " 3");
}

TEST(processes_that_proc_never_showed_are_named_from_records)
{
	assert_replay(APP "fork 11 10; exec 11 true; kernel 11 " KERNEL ";"
			  "mmap 11 5000 6000 1000 /bin/true; mmap 11 7000 8000 0 /lib/ld.so;"
			  "user 11 7004; user 11 5008; exit 11",
		      "true kallsyms+" KERNEL " 1; true ld.so+4 1; true true+1008 1");
}

TEST(a_command_is_its_program_from_its_first_sample)
{
	assert_replay("running 10 /bin/app; kernel 10 " KERNEL ";" APP,
		      "app kallsyms+" KERNEL " 1");
}

TEST(a_reused_pid_starts_afresh)
{
	assert_replay(APP "exec 20 sh; mmap 20 3000 4000 0 /bin/sh;"
			  "fork 11 10; fork 11/12 11; user 11/12 1010; exit 11/12; exit 11;"
			  "fork 11 20; user 11 3010; user 11 1010; fork 12 10; user 12 1020",
		      "app app+10 1; app app+20 1; sh [unknown]+1010 1; sh sh+10 1");
}

TEST(children_of_an_older_parent_have_its_maps)
{
	assert_replay(
		"running 10 /bin/pg; has 10 1000 2000 0 /bin/pg; scan;"
		"fork 11 10; cpu 1; user 11 1010 5; exit 11; fork 12 10; cpu 0; user 12 1010 5",
		"pg pg+10 10");
}

TEST(a_fork_shares_its_map_only_until_one_side_changes_it)
{
	assert_replay(APP
		      "fork 11 10; mmap 11 1000 2000 0 /lib/a.so; mmap 10 3000 4000 0 /lib/b.so;"
		      "user 10 1001; user 11 1002; user 11 3003; user 10 3004",
		      "app [unknown]+3003 1; app a.so+2 1; app app+1 1; app b.so+4 1");
}

TEST(offsets_are_in_the_file_whatever_the_linker_did)
{
	/* lld and mold map the code from an offset that is not its address. */
	assert_replay("exec 10 app; mmap 10 555500001000 555500002000 0 /bin/app;"
		      "mmap 10 7f0000026000 7f0000030000 25000 /lib/c.so;"
		      "user 10 555500001650; user 10 7f0000027010",
		      "app app+650 1; app c.so+26010 1");
}

TEST(threads_run_on_after_the_main_thread)
{
	assert_replay(APP "fork 10/11 10; exit 10; sleep 30000; round; user 10/11 1010;"
			  "sleep 20000; round; user 10/11 1010",
		      "app app+10 2");
	assert_replay("running 10 /bin/app; thread 10/11 hot; has 10 1000 2000 0 /bin/app; scan;"
		      "user 10/11 1010 2",
		      "app app+10 2");
}

TEST(exec_by_a_thread_takes_over_the_process)
{
	assert_replay(APP "fork 10/11 10; exit 10; exec 10 ls; mmap 10 1000 2000 0 /bin/ls;"
			  "sleep 30000; round; user 10 1010",
		      "ls ls+10 1");
}

TEST(libraries_take_turns_at_one_address)
{
	assert_replay(APP "mmap 10 5000 6000 0 /a.so; cpu 1; user 10 5010 10;"
			  "cpu 0; mmap 10 5000 6000 0 /b.so; cpu 1; user 10 5010 20;"
			  "cpu 0; mmap 10 5000 6000 0 /a.so; cpu 1; user 10 5010 10",
		      "app a.so+10 20; app b.so+10 20");
}

TEST(a_mapping_replaces_only_what_it_overlaps)
{
	assert_replay(
		APP "mmap 10 10000 20000 0 /big.so; mmap 10 14000 15000 0 //anon;"
		    "user 10 13fff; user 10 14000; user 10 15000",
		"app anon (tgid:10 range:0x14000-0x14fff)+0 1; app big.so+3fff 1; app big.so+5000 1");
}

TEST(a_rename_is_no_exec)
{
	OP_AUTO(op_pack) *pack =
		replay(APP "user 10 1010; comm 10 worker; fork 11 10; user 11 1010",
		       &(struct replay_options){ 0 });
	OP_AUTO_FREE char *summary = replay_summary(pack);

	assert_string_equal(summary, "app app+10 2");
	assert_string_equal(pack->contexts.items[0].comm, "app");
	assert_string_equal(pack->contexts.items[1].comm, "worker");
}

TEST(each_kind_of_anonymous_region_is_a_bucket)
{
	assert_replay(APP
		      "mmap 10 10000 11000 10000 //anon; mmap 10 20000 21000 0 [heap];"
		      "mmap 10 30000 31000 0 [stack]; mmap 10 40000 41000 0 /memfd:jit+(deleted);"
		      "mmap 10 50000 51000 0 /dev/zero+(deleted); mmap 10 70000 71000 0 [vdso];"
		      "mmap 10 60000 61000 0 /SYSV00000000+(deleted); fork 11 10; user 11 10001;"
		      "user 10 10001; user 10 20002; user 10 30003; user 10 40004; user 10 50005;"
		      "user 10 60006; user 10 70007",
		      "app [/dev/zero] (tgid:10 range:0x50000-0x50fff)+5 1; "
		      "app [SysV] (tgid:10 range:0x60000-0x60fff)+6 1; "
		      "app [heap] (tgid:10 range:0x20000-0x20fff)+2 1; "
		      "app [memfd:jit] (tgid:10 range:0x40000-0x40fff)+4 1; "
		      "app [stack] (tgid:10 range:0x30000-0x30fff)+3 1; app [vdso]+7 1; "
		      "app anon (tgid:10 range:0x10000-0x10fff)+1 1; "
		      "app anon (tgid:11 range:0x10000-0x10fff)+1 1");
}

static size_t count_identified(const char *scenario, size_t images)
{
	OP_AUTO(op_pack) *pack = replay(scenario, &(struct replay_options){ 0 });
	size_t identified = 0;

	assert_int_equal(pack->images.count, images);
	op_for_each (image, &pack->images) {
		assert_string_equal(image->name, "/bin/app");
		identified += image->id.size != 0;
	}
	return identified;
}

TEST(a_path_does_not_identify_a_file)
{
	assert_int_equal(
		count_identified("exec 10 app; mmap 10 1000 2000 0 /bin/app+(deleted) id=old;"
				 "exec 11 app; mmap 11 1000 2000 0 /bin/app id=new;"
				 "user 10 1010; user 11 1010",
				 2),
		2);
}

#define RUN(pid, inode)                                                                  \
	"exec " pid " app; mmap " pid " 1000 2000 0 /bin/app inode=" inode "; user " pid \
	" 1010; round;"

TEST(nor_does_an_inode)
{
	/*
	 * The same contents under two inodes; then one inode written over; then one that has gone.
	 */
	assert_int_equal(
		count_identified("file 1 one; file 2 one;" RUN("10", "1") RUN("11", "2"), 1), 1);
	assert_int_equal(
		count_identified("file 1 one;" RUN("10", "1") "file 1 other;" RUN("11", "1"), 2),
		2);
	assert_int_equal(count_identified("file 1 one;" RUN("10", "1") "file 1;" RUN("11", "1"), 2),
			 1);
}

#define MODULE "module ffffffffc0000000 ffffffffc0001000 "

TEST(modules_come_and_go)
{
	assert_replay(APP MODULE "md4; kernel 10 ffffffffc0000010; round;"
				 "kernel 10 ffffffffc0000010; nomodules; round;" MODULE
				 "sha1; kernel 10 ffffffffc0000020; round",
		      "app md4+10 2; app sha1+20 1");
	/* Both were there since the last look, so the sample could be either's. */
	assert_replay(APP MODULE "md4; kernel 10 ffffffffc0000010; round;"
				 "kernel 10 ffffffffc0000010; nomodules;" MODULE
				 "sha1; round; kernel 10 ffffffffc0000020",
		      "app [unknown]+ffffffffc0000010 1; app md4+10 1; app sha1+20 1");
}

TEST(bpf_programs_take_turns_at_one_address)
{
	assert_replay(APP "bpf ffffffffc0000000 100 bpf_a; kernel 10 ffffffffc0000010;"
			  "unbpf ffffffffc0000000 100; kernel 10 ffffffffc0000010;"
			  "bpf ffffffffc0000000 80 bpf_b; kernel 10 ffffffffc0000010",
		      "app [unknown]+ffffffffc0000010 1; app bpf_a+10 1; app bpf_b+10 1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_waits_for_the_fork_in_another_ring),
		cmocka_unit_test(samples_after_exit_keep_their_application),
		cmocka_unit_test(processes_that_proc_never_showed_are_named_from_records),
		cmocka_unit_test(a_command_is_its_program_from_its_first_sample),
		cmocka_unit_test(a_reused_pid_starts_afresh),
		cmocka_unit_test(children_of_an_older_parent_have_its_maps),
		cmocka_unit_test(a_fork_shares_its_map_only_until_one_side_changes_it),
		cmocka_unit_test(offsets_are_in_the_file_whatever_the_linker_did),
		cmocka_unit_test(threads_run_on_after_the_main_thread),
		cmocka_unit_test(exec_by_a_thread_takes_over_the_process),
		cmocka_unit_test(libraries_take_turns_at_one_address),
		cmocka_unit_test(a_mapping_replaces_only_what_it_overlaps),
		cmocka_unit_test(a_rename_is_no_exec),
		cmocka_unit_test(each_kind_of_anonymous_region_is_a_bucket),
		cmocka_unit_test(a_path_does_not_identify_a_file),
		cmocka_unit_test(nor_does_an_inode),
		cmocka_unit_test(modules_come_and_go),
		cmocka_unit_test(bpf_programs_take_turns_at_one_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
