/* Names that are shortened to fit, percentages, and the noise of runs. */
#include "libpp/format/preamble.h"
#include "libpp/format/terminal/shorten.h"
#include "libpp/query/change.h"
#include "tests/unit/test.h"

static const struct pp_screen screen = { .is_utf8 = true };

TEST(a_percentage_is_rounded_as_printf_rounds_it)
{
	uint64_t seed = 1;

	for (int i = 0; i < 100000; i++) {
		/* Every other one is halfway between two results, or as near as a double gets. */
		double percent = i % 2 ? (double)(21 + test_random(&seed, 1999970)) / 20000 :
					 0.002 + (double)test_random(&seed, 1 << 30) / 10840000;
		OP_AUTO_FREE char *expected = op_asprintf("%7.4f", percent);
		OP_AUTO_BUF text = { 0 };

		pp_buf_percent(&text, percent);
		assert_string_equal(op_buf_text(&text), expected);
	}
}

TEST(a_function_keeps_its_own_name_longest)
{
	static const struct {
		const char *name;
		size_t cells;
		const char *expected;
	} cases[] = {
		{ "void a::sort<b<int> >(b<int>) [clone .isra.0]", 24, "a::sort<b<int> >(b<int>)" },
		{ "void a::sort<b<int> >(b<int>) [clone .isra.0]", 13, "a::sort<…>(…)" },
		{ "void outer::inner::sort<int>(int)", 12, "…inner::sort" },
		{ "(anonymous namespace)::f(int, long)", 28, "(anonymous namespace)::f(…)" },
		{ "a::operator<(a const&) const", 22, "a::operator<(…) const" },
		{ "expand_symbol.constprop.0", 20, "expand_symbol" },
		{ "free@@GLIBC_2.2.5", 10, "free" },
		{ "net/http.(*conn).serve", 22, "net/http.(*conn).serve" },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(cases); i++) {
		OP_AUTO_BUF text = { 0 };

		pp_buf_short_function(&text, &screen, cases[i].name, cases[i].cells);
		assert_string_equal(op_buf_text(&text), cases[i].expected);
	}
}

TEST(any_name_fits_any_width)
{
	static const char *const parts[] = { "<",	 ">",  "(",	")", "::", " ", "a", "語",
					     "operator", "->", "[abi:", "]", ".",  "@", "_", "/" };
	uint64_t seed = 1;

	for (int i = 0; i < 5000; i++) {
		OP_AUTO_BUF name = { 0 };
		OP_AUTO_BUF text = { 0 };
		size_t cells = test_random(&seed, 20);

		for (uint64_t count = test_random(&seed, 30); count; count--)
			op_buf_puts(&name, parts[test_random(&seed, OP_ARRAY_SIZE(parts))]);
		(i % 2 ? pp_buf_short_function : pp_buf_short_label)(&text, &screen,
								     op_buf_text(&name), cells);
		assert_in_range(pp_cells(op_buf_text(&text)), 0, cells);
	}
}

/* Five runs around the mean, which vary by 3% of the old one. */
static struct pp_spread draw_runs(uint64_t *seed, double mean)
{
	struct pp_spread spread = { 0 };

	for (int run = 0; run < 5; run++) {
		double normal = -6;

		for (int i = 0; i < 12; i++)
			normal += (double)test_random(seed, 1000) / 999;
		pp_spread_add(&spread, mean + 3 * normal);
	}
	return spread;
}

TEST(runs_of_one_build_seldom_stand_out_and_a_slower_build_does)
{
	unsigned noise = 0, real = 0;
	uint64_t seed = 1;

	for (int i = 0; i < 4000; i++) {
		struct pp_spread old = draw_runs(&seed, 100);

		noise += pp_spread_sigmas(old, draw_runs(&seed, 100)) > PP_ROW_SIGMAS;
		real += pp_spread_sigmas(old, draw_runs(&seed, 120)) > PP_ROW_SIGMAS;
	}
	/* One in 370 would be 11. */
	assert_in_range(noise, 2, 25);
	assert_in_range(real, 3980, 4000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_keeps_its_own_name_longest),
		cmocka_unit_test(any_name_fits_any_width),
		cmocka_unit_test(runs_of_one_build_seldom_stand_out_and_a_slower_build_does),
		cmocka_unit_test(a_percentage_is_rounded_as_printf_rounds_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
