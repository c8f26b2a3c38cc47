/* Names for generated code, from the perf maps and jitdumps of a made-up host. */
#include "tests/replay/scenario.h"
#include "tests/unit/test.h"

#define RUNS(pid) " running " #pid " /bin/vm; has " #pid " 8000 9000 0 //anon;"
#define VM       \
	RUNS(10) \
	"fork 10 1; exec 10 vm; mmap 10 1000 2000 0 /bin/vm; mmap 10 8000 9000 0 //anon; sleep 100;"
#define MAP " announce /tmp/perf-10.map "
#define DUMP " announce /tmp/jit-10.dump "

static const char *name_at(const struct op_pack *pack, const struct op_location *location)
{
	op_for_each (symbol, &pack->symbols)
		if (symbol->image == location->image &&
		    location->offset - symbol->offset < symbol->size)
			return symbol->name;
	return "?";
}

/* `expected` has the name of each sample, in the order of their first appearance; "?" is none. */
static void assert_names(const char *scenario, const char *expected)
{
	OP_AUTO(op_pack) *pack = replay(scenario, &(struct replay_options){ 0 });
	OP_AUTO_BUF found = { 0 };

	op_for_each (count, &pack->counts)
		for (uint64_t i = 0; i < count->samples; i++)
			op_buf_printf(&found, "%s%s", found.count ? " " : "",
				      name_at(pack, &pack->locations.items[count->location]));
	assert_string_equal(op_buf_text(&found), expected);
}

TEST(a_perf_map_and_a_jitdump_name_what_they_cover)
{
	assert_names(VM MAP "8000 40 f;" MAP
			    "8040 40 g; sleep 100; user 10 8010 2; user 10 8040; user 10 8080",
		     "f f g ?");
	assert_names(VM DUMP "8000 40 f;" DUMP
			     "8040 40 g; user 10 803f; user 10 8040; user 10 8080",
		     "f g ?");
}

TEST(a_jitdump_tells_which_code_had_a_reused_address)
{
	assert_names(VM DUMP "8000 40 old; user 10 8010 2;" DUMP "8000 40 new; user 10 8010",
		     "old old new");
}

TEST(a_perf_map_does_so_only_where_it_was_read_in_between)
{
	assert_names(VM MAP "8000 40 old; sleep 100; user 10 8010; round; sleep 100;" MAP
			    "8000 40 new; sleep 100; user 10 8010",
		     "old new");
	assert_names(VM MAP "8000 40 old; sleep 100; user 10 8010; sleep 100;" MAP
			    "8000 40 new; sleep 100",
		     "?");
}

#define OLD_RUNS                   \
	VM MAP "8040 40 kept;" MAP \
	       "8000 40 old; sleep 100; user 10 8010; user 10 8040; round; sleep 100;"
#define NEW_RUNS MAP "8000 40 new;" MAP "8040 40 kept; sleep 2000; user 10 8010; sleep 100"

TEST(a_map_that_is_written_anew_renames_no_earlier_sample)
{
	assert_names(OLD_RUNS "empty /tmp/perf-10.map;" NEW_RUNS, "? kept new");
}

TEST(a_map_that_is_replaced_gives_way_to_its_successor)
{
	assert_names(OLD_RUNS "unlink /tmp/perf-10.map;" NEW_RUNS, "? kept new");
}

TEST(what_a_fork_writes_to_the_jitdump_does_not_rename_its_parents_code)
{
	assert_names(VM DUMP
		     "8000 40 parents; forked /tmp/jit-10.dump 8000 40 childs; user 10 8010",
		     "parents");
}

TEST(a_name_that_comes_after_the_flush_is_stored_with_a_later_one)
{
	assert_names(VM DUMP "8100 40 f; user 10 8010; flush; sleep 100;" DUMP "8000 40 late",
		     "late");
}

TEST(a_forked_child_has_the_names_that_its_parent_had_then)
{
	assert_names(
		VM DUMP "8000 40 shared;" RUNS(
			11) " fork 11 10; sleep 100;" DUMP
			    "8000 40 parents; announce /tmp/jit-11.dump 8040 40 childs; user 11 8010; user 11 8050; user 10 8010; sleep 1000",
		"shared childs parents");
}

TEST(a_file_that_an_earlier_process_left_names_nothing)
{
	assert_names(MAP "8000 40 stale; sleep 1000;" VM " user 10 8010", "?");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_perf_map_and_a_jitdump_name_what_they_cover),
		cmocka_unit_test(a_jitdump_tells_which_code_had_a_reused_address),
		cmocka_unit_test(a_perf_map_does_so_only_where_it_was_read_in_between),
		cmocka_unit_test(a_map_that_is_written_anew_renames_no_earlier_sample),
		cmocka_unit_test(a_map_that_is_replaced_gives_way_to_its_successor),
		cmocka_unit_test(
			what_a_fork_writes_to_the_jitdump_does_not_rename_its_parents_code),
		cmocka_unit_test(a_name_that_comes_after_the_flush_is_stored_with_a_later_one),
		cmocka_unit_test(a_forked_child_has_the_names_that_its_parent_had_then),
		cmocka_unit_test(a_file_that_an_earlier_process_left_names_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
