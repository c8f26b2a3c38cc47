#include "libop/base/sort.h"
#include "libop/store/buckets.h"
#include "tests/unit/test.h"

enum { OFFSETS = 500, CONTEXTS = 3 };

static uint64_t next(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	return *seed ^ *seed >> 29;
}

static void sorting_is_stable_for_any_bits(void **state OP_UNUSED)
{
	uint64_t seed = 1;

	for (size_t count = 0; count < 300; count++) {
		OP_AUTO_FREE struct op_keyed *items = op_calloc(count, sizeof(*items));
		uint64_t mask = next(&seed) << count % 64, sum = 0;

		for (size_t i = 0; i < count; i++)
			items[i] = (struct op_keyed){ next(&seed) & mask, i };
		op_sort_keyed(items, count);
		for (size_t i = 1; i < count; i++)
			assert_true(items[i - 1].key < items[i].key ||
				    (items[i - 1].key == items[i].key &&
				     items[i - 1].value < items[i].value));
		for (size_t i = 0; i < count; i++)
			sum += items[i].value;
		assert_int_equal(sum, count * (count - 1) / 2);
	}
}

static uint64_t low_key(const void *item)
{
	return *(const uint32_t *)item % 10;
}

static uint64_t high_key(const void *item)
{
	return *(const uint32_t *)item / 10;
}

static void the_first_of_several_keys_matters_most(void **state OP_UNUSED)
{
	OP_AUTO_FREE struct op_u32_vec items = { 0 };

	for (uint32_t i = 0; i < 100; i++)
		op_vec_push(&items, i * 37 % 100);
	op_vec_sort_by(&items, low_key, high_key);
	for (uint32_t i = 0; i < 100; i++)
		assert_int_equal(items.items[i], i % 10 * 10 + i / 10);
}

static bool defer(void *buckets, const struct op_row_group *group)
{
	op_buckets_add(buckets, group);
	return true;
}

static void add_rows(struct op_buckets *buckets, union op_row_table *rows)
{
	const struct op_pack tables = {
		.images.count = 3, .events.count = 1, .contexts.count = CONTEXTS, .windows.count = 2
	};
	struct op_buf encoded[OP_MAX_COLUMNS] = { 0 };
	struct op_cursor columns[OP_MAX_COLUMNS];
	struct op_row_vec rest = { 0 };

	op_rows_sort(rows);
	op_rows_encode(encoded, rows->items, rows->count);
	for (size_t i = 0; i < OP_MAX_COLUMNS; i++)
		columns[i] = op_cursor_over(encoded[i].items, encoded[i].count);
	assert_true(op_rows_decode_rest(columns, &tables, defer, buckets, &rest));
	assert_int_equal(rest.count, 0);
	for (size_t i = 0; i < OP_MAX_COLUMNS; i++)
		op_vec_deinit(&encoded[i]);
	op_table_deinit(rows);
}

/* Its contexts are the pack's in reverse, and only its second window is wanted. */
static void add_part(struct op_buckets *buckets, uint32_t context_count)
{
	struct op_bucket_part part = { 0 };

	for (uint32_t i = 0; i < context_count; i++)
		op_vec_push(&part.contexts, CONTEXTS - 1 - i);
	op_vec_push(&part.windows, false);
	op_vec_push(&part.windows, true);
	op_vec_push(&buckets->parts, part);
}

static uint64_t offset_of(uint64_t index)
{
	return index < 64 ? (UINT64_C(1) << index) - 1 : UINT64_MAX - (OFFSETS - 1 - index) * 999;
}

/* Returns the most bytes that were held. */
static size_t check_runs(unsigned runs, size_t size_before)
{
	uint64_t samples[OFFSETS][CONTEXTS] = { 0 }, periods[OFFSETS][CONTEXTS] = { 0 };
	OP_AUTO_BUCKETS buckets = { .size = size_before };
	OP_AUTO_FREE struct op_bucket_rows sums = { 0 };
	size_t most = 0, index = 0;

	for (uint64_t run = 0, seed = runs; run < runs; run++) {
		union op_row_table rows = { 0 };

		for (unsigned i = 0; i < 2 * OFFSETS; i++) {
			size_t at = next(&seed) % OFFSETS;
			struct op_row row = { .offset = offset_of(at),
					      .image = 2,
					      .context = (uint32_t)(next(&seed) % CONTEXTS),
					      .window = next(&seed) % 2,
					      .samples = i % 9 ? next(&seed) % 3 : next(&seed) };

			row.period = i % 7 ? row.samples * 1000 : next(&seed);
			samples[at][CONTEXTS - 1 - row.context] += row.window * row.samples;
			periods[at][CONTEXTS - 1 - row.context] += row.window * row.period;
			op_rows_add(&rows, &row);
		}
		add_part(&buckets, CONTEXTS);
		add_rows(&buckets, &rows);
		most = OP_MAX(most, op_buckets_size(&buckets, 2));
	}
	assert_int_equal(op_buckets_size(&buckets, 1) + op_buckets_size(&buckets, 3), 0);
	op_buckets_take(&buckets, 2, &sums);
	op_for_each (sum, &sums) {
		while (index < OFFSETS && offset_of(index) != sum->offset)
			index++;
		assert_true(index < OFFSETS);
		assert_int_equal(samples[index][sum->context], sum->samples);
		assert_int_equal(periods[index][sum->context], sum->period);
		samples[index][sum->context] = periods[index][sum->context] = 0;
	}
	for (size_t i = 0; i < OFFSETS; i++)
		for (size_t context = 0; context < CONTEXTS; context++)
			assert_int_equal(samples[i][context] | periods[i][context], 0);
	assert_int_equal(op_buckets_size(&buckets, 2), 0);
	assert_false(buckets.met_malformed);
	return most;
}

static void what_is_wanted_comes_back_summed_and_in_order(void **state OP_UNUSED)
{
	for (unsigned runs = 0; runs < 10; runs++)
		check_runs(runs, 0);
}

static void large_buckets_stops_growing(void **state OP_UNUSED)
{
	assert_true(check_runs(400, 1 << 30) < 2 * check_runs(100, 1 << 30));
}

static void a_row_of_no_known_context_is_left_out_and_noticed(void **state OP_UNUSED)
{
	OP_AUTO_FREE struct op_bucket_rows sums = { 0 };
	OP_AUTO_BUCKETS buckets = { 0 };
	union op_row_table rows = { 0 };

	for (uint32_t context = 0; context < CONTEXTS; context++)
		op_rows_add(&rows,
			    &(struct op_row){ .context = context, .window = 1, .samples = 1 });
	add_part(&buckets, CONTEXTS - 1);
	add_rows(&buckets, &rows);
	op_buckets_take(&buckets, 0, &sums);
	assert_int_equal(sums.count, CONTEXTS - 1);
	assert_true(buckets.met_malformed);
}

static void a_number_that_never_ends_is_malformed(void **state OP_UNUSED)
{
	static const uint8_t endless[] = "\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01";
	struct op_row_group group = { 0 };
	OP_AUTO_FREE struct op_bucket_rows sums = { 0 };
	OP_AUTO_FREE struct op_row_vec rows = { 0 };
	OP_AUTO_BUCKETS buckets = { 0 };

	group.columns[OP_ROWS_SHAPES] = op_cursor_over("\1", 1);
	group.columns[OP_ROWS_SAMPLES] = op_cursor_over(endless, sizeof(endless) - 1);
	assert_false(op_row_group_decode(&group, &rows));
	op_buckets_add(&buckets, &group);
	op_buckets_take(&buckets, 0, &sums);
	assert_int_equal(rows.count + sums.count, 0);
	assert_true(buckets.met_malformed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sorting_is_stable_for_any_bits),
		cmocka_unit_test(the_first_of_several_keys_matters_most),
		cmocka_unit_test(what_is_wanted_comes_back_summed_and_in_order),
		cmocka_unit_test(a_row_of_no_known_context_is_left_out_and_noticed),
		cmocka_unit_test(a_number_that_never_ends_is_malformed),
		cmocka_unit_test(large_buckets_stops_growing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
