/* Times, lists and the noise test; and, on random stacks, what must hold of every table. */
#include "libop/base/clock.h"
#include "libpp/query/moment.h"
#include "libpp/query/pattern.h"
#include "libpp/query/stack.h"
#include "libpp/query/tabulate.h"
#include "tests/unit/test.h"

/* Friday 2026-12-25 12:00 in Central Europe. */
#define NOW (UINT64_C(1798196400) * OP_SECOND)
#define FUNCTION_COUNT 6

static void assert_moment(uint64_t wall_ns, const char *expected)
{
	OP_AUTO_BUF text = { 0 };

	pp_buf_moment(&text, wall_ns, PP_MOMENT_UTC);
	assert_string_equal(op_buf_text(&text), expected);
}

TEST(times_are_local_unless_a_zone_is_given)
{
	static const char *const cases[][2] = {
		{ "2026-12-25T03:10:00", "2026-12-25T02:10:00Z" },
		{ "2026-07-01 03:10", "2026-07-01T01:10:00Z" },
		{ "2026-12-25t03:10:00.5z", "2026-12-25T03:10:00Z" },
		{ "2026-12-25T03:10-05:30", "2026-12-25T08:40:00Z" },
		{ "2026-12-25 03:10:00 +0200", "2026-12-25T01:10:00Z" },
		{ "2026-12-24", "2026-12-23T23:00:00Z" },
		{ "03:10", "2026-12-25T02:10:00Z" },
		{ "3:10 UTC", "2026-12-25T03:10:00Z" },
		{ "23:00", "2026-12-24T22:00:00Z" },
		{ "-2h", "2026-12-25T09:00:00Z" },
		{ "-1d30m", "2026-12-24T10:30:00Z" },
		{ "Yesterday", "2026-12-23T23:00:00Z" },
		{ "today", "2026-12-24T23:00:00Z" },
		{ "tuesday 03:10", "2026-12-22T02:10:00Z" },
		{ "friday", "2026-12-17T23:00:00Z" },
		{ "@86400", "1970-01-02T00:00:00Z" },
	};
	struct op_span span;

	for (size_t i = 0; i < OP_ARRAY_SIZE(cases); i++) {
		assert_ok(pp_span_parse(cases[i][0], NULL, NOW, &span));
		assert_moment(span.start_wall_ns, cases[i][1]);
	}
}

TEST(a_bare_end_belongs_to_the_day_of_the_start)
{
	struct op_span span;

	assert_ok(pp_span_parse("2026-12-20T03:10", "03:20", NOW, &span));
	assert_moment(span.end_wall_ns, "2026-12-20T02:20:00Z");
	assert_ok(pp_span_parse("23:00", "01:00", NOW, &span));
	assert_int_equal(span.end_wall_ns - span.start_wall_ns, 2 * OP_HOUR);
	assert_error(pp_span_parse("03:20", "03:10", NOW, &span), "not later");
	assert_error(pp_span_parse("2026-12-20", "2026-12-20", NOW, &span), "the day after");
}

TEST(what_is_no_time_is_refused)
{
	static const char *const cases[] = { "",      "2026-02-30", "2026-13-01",
					     "25:00", "03:60",	    "2026-12-25T",
					     "2h",    "-",	    "03:10 CET" };
	struct op_span span;

	for (size_t i = 0; i < OP_ARRAY_SIZE(cases); i++)
		assert_error(pp_span_parse(cases[i], NULL, NOW, &span), "is not a time");
}

TEST(lists_keep_the_commas_of_names)
{
	static const char *const expected[] = { "f(int, map<a, b>)", "operator<", "a,b", "g" };
	OP_AUTO_STRINGS parts = { 0 };

	pp_split_list("f(int, map<a, b>), operator<,a\\,b,,g", &parts);
	assert_int_equal(parts.count, OP_ARRAY_SIZE(expected));
	for (size_t i = 0; i < parts.count; i++)
		assert_string_equal(parts.items[i], expected[i]);
}

static struct pp_share draw(uint64_t *seed, uint64_t size, uint64_t per_thousand)
{
	struct pp_share share = { .whole = { size, size } };

	for (uint64_t i = 0; i < size; i++)
		share.part.samples += test_random(seed, 1000) < per_thousand;
	share.part.period = share.part.samples;
	return share;
}

TEST(noise_is_seldom_marked_and_a_real_change_is)
{
	unsigned noise = 0, real = 0;
	uint64_t seed = 1;

	for (int i = 0; i < 500; i++) {
		struct pp_share old = draw(&seed, 2000, 100);

		noise += pp_change_is_significant(old, draw(&seed, 1000, 100));
		real += pp_change_is_significant(old, draw(&seed, 1000, 180));
	}
	assert_in_range(noise, 0, 5);
	assert_in_range(real, 490, 500);
}

static struct op_pack *random_pack(uint64_t *seed)
{
	struct op_pack *pack = op_pack_create();
	uint32_t image = op_pack_image(
		pack, &(struct op_image){ .name = "anon", .kind = OP_IMAGE_ANON, .end = 4096 });

	op_pack_window(pack, (struct op_span){ 1, 2 });
	op_pack_event(pack, &(struct op_event_info){ .name = "a" });
	op_pack_event(pack, &(struct op_event_info){ .name = "b" });
	op_pack_context(pack, &(struct op_context){ .application = "/app" });
	for (uint32_t i = 0; i < FUNCTION_COUNT; i++)
		op_pack_symbol(pack, &(struct op_symbol){ .name = &"abcdef"[i],
							  .offset = i * 16,
							  .image = image,
							  .size = 16 });
	for (int i = 0; i < 200; i++) {
		struct op_count count = { .event = (uint32_t)test_random(seed, 2),
					  .callers = test_random(seed, 5) ? OP_STACK_ROOT :
									    OP_STACK_CUT,
					  .samples = 1 + test_random(seed, 9),
					  .period = 1 + test_random(seed, 999) };

		count.location =
			op_pack_location(pack, image, test_random(seed, FUNCTION_COUNT * 16));
		for (uint64_t depth = test_random(seed, 8); depth; depth--)
			count.callers = op_pack_stack(
				pack, count.callers,
				op_pack_location(pack, image,
						 test_random(seed, FUNCTION_COUNT * 16)));
		op_pack_count(pack, &count);
	}
	return pack;
}

/* The samples with `callee` on their stack and, unless that is OP_NONE, `caller` just above it. */
static uint64_t count_by_hand(const struct pp_profile *profile, uint32_t column, uint32_t caller,
			      uint32_t callee)
{
	uint64_t samples = 0;

	op_for_each (count, &profile->pack->counts) {
		uint32_t function = pp_profile_function(profile, count->location);
		uint32_t node = count->callers;
		bool found = caller == OP_NONE && function == callee;

		while (op_stack_is_node(node) || node == OP_STACK_CUT) {
			struct op_stack_node call = { OP_STACK_ROOT };
			uint32_t above = PP_TRUNCATED;

			if (node != OP_STACK_CUT) {
				call = op_pack_node(profile->pack, node);
				above = pp_profile_function(profile, call.location);
			}
			found |= caller == OP_NONE ? above == callee :
						     above == caller && function == callee;
			function = above;
			node = call.parent;
		}
		if (found && pp_profile_column(profile, count->event, count->context) == column)
			samples += count->samples;
	}
	return samples;
}

static struct pp_table *make_table(const struct pp_profile *profile,
				   const struct pp_table_options *options)
{
	struct pp_table *table = NULL;

	assert_ok(pp_table_create(profile, NULL, options, &table));
	return table;
}

static void check_graph(const struct pp_profile *profile, uint32_t column)
{
	OP_AUTO(pp_table) *table =
		make_table(profile, &(struct pp_table_options){ .shape = PP_SHAPE_CALL_GRAPH });
	const struct pp_row *rows = table->rows.items;

	for (uint32_t id = 0; id < table->rows.count; id++) {
		struct pp_sums sums = pp_table_cell(table, id, column).now;
		uint32_t function = rows[id].ids.function;

		if (!rows[id].depth)
			assert_int_equal(sums.total.samples,
					 count_by_hand(profile, column, OP_NONE, function));
		if (rows[id].depth < 2 || rows[id].role == PP_ROLE_SELF)
			continue;
		const struct pp_row *side = &rows[rows[id].parent];
		uint32_t centre = rows[side->parent].ids.function;

		assert_int_equal(sums.self.samples,
				 side->role == PP_ROLE_CALLERS ?
					 count_by_hand(profile, column, function, centre) :
					 count_by_hand(profile, column, centre, function));
	}
}

static void check_sum(const struct pp_profile *profile, uint32_t column, enum pp_shape shape)
{
	OP_AUTO(pp_table) *table =
		make_table(profile, &(struct pp_table_options){ .shape = shape });
	struct pp_amount sum = { 0 };

	assert_int_equal(table->order.count, table->rows.count);
	op_for_each (row, &table->order)
		if (!table->rows.items[*row].depth)
			pp_amount_add(&sum, pp_table_shares(table, *row, column).now.part);
	assert_memory_equal(&sum, &profile->columns.items[column].total, sizeof(sum));
}

/* Leaving twigs unmade changes nothing that is shown. */
static void check_pruning(const struct pp_profile *profile, enum pp_shape shape)
{
	struct pp_table_options options = { .shape = shape };
	OP_AUTO(pp_table) *whole = make_table(profile, &options);
	size_t shown = 0;

	options.threshold = 3;
	OP_AUTO(pp_table) *pruned = make_table(profile, &options);

	op_for_each (row, &whole->order) {
		struct pp_share first = pp_table_shares(whole, *row, 0).now;
		struct pp_share second = pp_table_shares(whole, *row, 1).now;

		if (pp_percent(first.part, first.whole) < 3 &&
		    pp_percent(second.part, second.whole) < 3)
			continue;
		assert_true(shown < pruned->order.count);

		struct pp_cell expected = pp_table_cell(whole, *row, 0);
		struct pp_cell found = pp_table_cell(pruned, pruned->order.items[shown++], 0);

		assert_memory_equal(&expected, &found, sizeof(found));
	}
	assert_int_equal(shown, pruned->order.count);
	assert_true(pruned->rows.count < whole->rows.count);
}

TEST(every_table_adds_up_and_counts_a_sample_once)
{
	for (uint64_t round = 1; round <= 10; round++) {
		uint64_t seed = round;
		OP_AUTO(op_pack) *pack = random_pack(&seed);
		OP_AUTO(pp_profile) *profile = NULL;

		assert_ok(pp_profile_from_pack(pack, &(struct pp_spec){ 0 },
					       &(struct pp_options){ 0 }, &profile));
		assert_int_equal(profile->columns.count, 2);
		check_pruning(profile, PP_SHAPE_TREE);
		check_pruning(profile, PP_SHAPE_CALLERS_TREE);
		for (uint32_t column = 0; column < 2; column++) {
			check_graph(profile, column);
			for (enum pp_shape shape = 0; shape <= PP_SHAPE_CALLERS_TREE; shape++)
				check_sum(profile, column, shape);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_are_local_unless_a_zone_is_given),
		cmocka_unit_test(a_bare_end_belongs_to_the_day_of_the_start),
		cmocka_unit_test(what_is_no_time_is_refused),
		cmocka_unit_test(lists_keep_the_commas_of_names),
		cmocka_unit_test(noise_is_seldom_marked_and_a_real_change_is),
		cmocka_unit_test(every_table_adds_up_and_counts_a_sample_once),
	};

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
