/* The grammar of probes and filters, USDT operands, and the machine that reads values. */
#include "daemon/host/host.h"
#include "libprobe/durations.h"
#include "libprobe/find/filter.h"
#include "libprobe/find/library.h"
#include "libprobe/find/usdt.h"
#include "tests/unit/test.h"

TEST(places_are_told_apart)
{
	static const struct {
		const char *text, *image, *name;
		enum pr_spec_kind kind;
		uint32_t line;
		size_t values;
	} cases[] = {
		{ "main", NULL, "main", PR_SPEC_ENTRY, 0, 0 },
		{ " libc:inet_pton af src ", "libc", "inet_pton", PR_SPEC_ENTRY, 0, 2 },
		{ "A::b%RETURN", NULL, "A::b", PR_SPEC_RETURN, 0, 0 },
		{ "f:73 p=r->name:string", NULL, "f", PR_SPEC_FUNCTION_LINE, 73, 1 },
		{ "main.run:2", NULL, "main.run", PR_SPEC_FUNCTION_LINE, 2, 0 },
		{ "./a.out:src/a.cpp:9", "./a.out", "src/a.cpp", PR_SPEC_FILE_LINE, 9, 0 },
		{ "/my files/a:f x:u8", "/my files/a", "f", PR_SPEC_ENTRY, 0, 1 },
		{ "v<int, a<int> >::f n", NULL, "v<int, a<int> >::f", PR_SPEC_ENTRY, 0, 1 },
		{ "(anonymous namespace)::f", NULL, "(anonymous namespace)::f", PR_SPEC_ENTRY, 0,
		  0 },
		{ "A::operator<< a", NULL, "A::operator<<", PR_SPEC_ENTRY, 0, 1 },
		{ "operator new%return", NULL, "operator new", PR_SPEC_RETURN, 0, 0 },
		{ "kernel:f@/a: b/c/ x", "kernel", "f", PR_SPEC_FUNCTION_REGEX, 0, 1 },
		{ "f n=a->b**c:u32 *d", NULL, "f", PR_SPEC_ENTRY, 0, 2 },
		{ "usdt:*", NULL, "*", PR_SPEC_USDT, 0, 0 },
		{ "libc:usdt:p:n", "libc", "n", PR_SPEC_USDT, 0, 0 },
		{ "libc:usdt:p", "libc", "*", PR_SPEC_USDT, 0, 0 },
		{ "usdt:libc:p:n", "libc", "n", PR_SPEC_USDT, 0, 0 },
		{ "tracepoint:sched:x*", NULL, "x*", PR_SPEC_TRACEPOINT, 0, 0 },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(cases); i++) {
		OP_AUTO(pr_spec) *spec = NULL;

		assert_ok(pr_spec_create(cases[i].text, &spec));
		assert_string_equal(spec->name, cases[i].name);
		assert_string_equal(spec->image ?: "-", cases[i].image ?: "-");
		assert_int_equal(spec->kind, cases[i].kind);
		assert_int_equal(spec->line, cases[i].line);
		assert_int_equal(spec->values.count, cases[i].values);
	}
}

TEST(bad_probes_say_what_is_wrong)
{
	static const char *const cases[][2] = {
		{ "", "missing" },
		{ "libc:", "missing" },
		{ "f%retrun", "%return" },
		{ "f%return:3", "no line" },
		{ "f@/open", "@/REGEX/" },
		{ "a:b:c:d", "a place is" },
		{ "f a->", "member's name" },
		{ "f a[i]", "index" },
		{ "f a a", "two values" },
		{ "f:99999999999", "no source has" },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(cases); i++) {
		OP_AUTO(pr_spec) *spec = NULL;

		assert_error(pr_spec_create(cases[i][0], &spec), cases[i][1]);
	}
}

TEST(names_match_as_people_write_them)
{
	assert_true(pr_function_matches("std::max", "std::max<std::pair<int, int> >"));
	assert_true(pr_function_matches("A::operator[]", "A::operator[]"));
	assert_false(pr_function_matches("max", "std::max<int>"));
	assert_true(pr_library_matches("libc", "/lib/libc.so.6"));
	assert_true(pr_library_matches("c", "/lib/libc-2.31.so"));
	assert_false(pr_library_matches("libc", "/lib/libcrypt.so.1"));
	assert_false(pr_library_matches("libc", "/lib/libc-client.so"));
}

/* n is -2, big is the largest unsigned number, name is "abc", and all else is unknown. */
static bool passes(const char *text)
{
	struct pr_value values[PR_MAX_VALUES] = { 0 }, *value = values;
	OP_AUTO(pr_filter) *filter = NULL;

	assert_ok(pr_filter_create(text, &filter));
	op_for_each (operand, pr_filter_operands(filter)) {
		if (!strcmp(operand->name, "n"))
			*value = pr_value_of((struct pr_type){ PR_SIGNED, 4 }, 0xfffffffe);
		else if (!strcmp(operand->name, "big"))
			*value = pr_value_of((struct pr_type){ PR_UNSIGNED, 8 }, UINT64_MAX);
		else if (!strcmp(operand->name, "name"))
			*value = (struct pr_value){ .known = true,
						    .format = PR_STRING,
						    .text = "abc" };
		value++;
	}
	return pr_filter_passes(filter, values);
}

TEST(filters_compare_by_value_and_bind_as_expected)
{
	assert_true(passes("n == -2 && n < 0 && n < big && big > 0xfffffffffffffffe && n > -2.5"));
	assert_false(passes("big == -1"));
	assert_true(passes("n == 1 && n == 2 || n == -2"));
	assert_true(passes("n & 6 == 6 && !(n & 1)"));
	assert_true(passes("name == \"abc\" && name ~ 'a*' && name !~ \"b*\" && name < \"b\""));
}

TEST(an_unknown_value_satisfies_no_comparison)
{
	assert_false(passes("gone == 1"));
	assert_false(passes("gone != 1"));
	assert_false(passes("!(gone == 1)"));
	assert_true(passes("gone == 1 || n == -2"));
	assert_true(passes("!(gone == 1 && n == 0)"));
}

TEST(filters_past_their_limits_are_refused)
{
	OP_AUTO(pr_filter) *filter = NULL;
	char deep[100] = "";

	memset(deep, '(', sizeof(deep) - 1);
	assert_error(pr_filter_create(deep, &filter), "nested");
	assert_error(pr_filter_create("a == 99999999999999999999", &filter), "64 bits");
	assert_error(pr_filter_create("a == \"b", &filter), "closing quote");
}

/* Register N, as perf numbers them, holds 8 * N; and the word at address 8 * N holds 100 + N. */
static int64_t read_operand(const char *operand)
{
	const struct pr_search search = { 0 };
	OP_AUTO(pr_image) *image = pr_image_create_kernel(&search);
	OP_AUTO_FREE struct pr_fetch fetch = { 0 };
	uint64_t registers[64], stack[64], raw = 0;

	image->elf.machine = OPD_NATIVE_MACHINE;
	for (uint64_t i = 0; i < 64; i++) {
		registers[i] = 8 * i;
		stack[i] = 100 + i;
	}
	assert_ok(pr_usdt_compile(image, 0, operand, &fetch));
	assert_true(pr_fetch_run(&fetch,
				 &(struct pr_machine_state){ UINT64_MAX, registers, 0,
							     (uint8_t *)stack, sizeof(stack) },
				 &raw));
	return (int64_t)pr_value_of(fetch.type, raw).number;
}

TEST(usdt_operands_are_read)
{
	if (OPD_NATIVE_MACHINE == EM_AARCH64) {
		assert_int_equal(read_operand("-4@x5"), 40);
		assert_int_equal(read_operand("-8@-5"), -5);
		assert_int_equal(read_operand("8@[sp, 16]"), 133);
		return;
	}
	assert_int_equal(read_operand("-4@%edi"), 40);
	assert_int_equal(read_operand("-1@%r8b"), -128);
	assert_int_equal(read_operand("-8@$-5"), -5);
	assert_int_equal(read_operand("4@-16(%rbp)"), 104);
	assert_int_equal(read_operand("8@8(%rbx,%rcx,4)"), 110);
	assert_int_equal(read_operand("8@(,%rcx,2)"), 104);
}

TEST(a_program_stays_within_its_stack_and_its_sample)
{
	OP_AUTO_FREE struct pr_fetch fetch = { 0 };
	const uint8_t stack[8] = { 0 };
	struct pr_machine_state machine = { .stack_addr = 16, .stack = stack, .stack_size = 8 };
	uint64_t raw;

	pr_fetch_add(&fetch, PR_OP_CONSTANT, 16);
	pr_fetch_add(&fetch, PR_OP_LOAD, 8);
	assert_true(pr_fetch_run(&fetch, &machine, &raw));
	for (machine.stack_addr = 15; machine.stack_addr <= 17; machine.stack_addr += 2)
		assert_false(pr_fetch_run(&fetch, &machine, &raw));
	pr_fetch_add(&fetch, PR_OP_ADD, 0);
	assert_false(pr_fetch_is_sound(&fetch));
}

TEST(percentiles_are_close_in_bounded_memory)
{
	enum { COUNT = 200000 };
	OP_CLEANUP(pr_durations_deinit) struct pr_durations durations = { 0 };

	assert_int_equal(pr_durations_percentile(&durations, 50), 0);
	for (uint64_t rank = COUNT; rank; rank--)
		pr_durations_add(&durations, rank * rank);
	for (unsigned percent = 1; percent <= 100; percent++) {
		uint64_t rank = (uint64_t)COUNT / 100 * percent, exact = rank * rank;

		assert_in_range(pr_durations_percentile(&durations, percent), exact - exact / 128,
				exact + exact / 128);
	}
	assert_int_equal(durations.max_ns, (uint64_t)COUNT * COUNT);
	assert_in_range(durations.buckets.count, 1, 128 * 36);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(places_are_told_apart),
		cmocka_unit_test(bad_probes_say_what_is_wrong),
		cmocka_unit_test(names_match_as_people_write_them),
		cmocka_unit_test(filters_compare_by_value_and_bind_as_expected),
		cmocka_unit_test(an_unknown_value_satisfies_no_comparison),
		cmocka_unit_test(filters_past_their_limits_are_refused),
		cmocka_unit_test(usdt_operands_are_read),
		cmocka_unit_test(percentiles_are_close_in_bounded_memory),
		cmocka_unit_test(a_program_stays_within_its_stack_and_its_sample),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
