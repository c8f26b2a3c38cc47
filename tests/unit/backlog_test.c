#include "libop/base/sort.h"
#include "libop/store/backlog.h"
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

/* Returns the most bytes that were held. */
static size_t check_runs(unsigned runs, uint64_t added_before)
{
	static const uint64_t step = UINT64_MAX / OFFSETS;
	uint64_t samples[OFFSETS][CONTEXTS] = { 0 }, periods[OFFSETS][CONTEXTS] = { 0 },
		 seed = runs;
	OP_AUTO_BACKLOG backlog = { .added = added_before };
	OP_AUTO_FREE struct op_backlog_rows rows = { 0 };
	size_t most = 0;

	for (unsigned i = 0; i < runs * OFFSETS; i++) {
		struct op_count count = { .context = (uint32_t)(next(&seed) % CONTEXTS),
					  .samples = next(&seed) % 3 };

		count.period = i % 7 ? count.samples * 1000 : next(&seed);
		samples[i % OFFSETS][count.context] += count.samples;
		periods[i % OFFSETS][count.context] += count.period;
		op_backlog_add(&backlog, (struct op_location){ i % OFFSETS * step, 2, 0 }, &count);
		most = OP_MAX(most, op_backlog_size(&backlog, 2));
	}
	assert_int_equal(op_backlog_size(&backlog, 1) + op_backlog_size(&backlog, 3), 0);
	op_backlog_take(&backlog, 2, &rows);
	op_for_each (row, &rows) {
		uint32_t context = backlog.cells.items[row->cell].context;

		assert_true(row == rows.items || row[-1].offset <= row->offset);
		samples[row->offset / step][context] -= row->samples;
		periods[row->offset / step][context] -= row->period;
	}
	for (size_t i = 0; i < OFFSETS; i++)
		for (size_t context = 0; context < CONTEXTS; context++)
			assert_int_equal(samples[i][context] | periods[i][context], 0);
	assert_int_equal(op_backlog_size(&backlog, 2), 0);
	return most;
}

static void all_that_is_added_comes_back_in_order(void **state OP_UNUSED)
{
	for (unsigned runs = 0; runs < 10; runs++)
		check_runs(runs, 0);
}

static void a_long_backlog_stops_growing(void **state OP_UNUSED)
{
	assert_true(check_runs(400, UINT32_MAX) < 2 * check_runs(100, UINT32_MAX));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sorting_is_stable_for_any_bits),
		cmocka_unit_test(all_that_is_added_comes_back_in_order),
		cmocka_unit_test(a_long_backlog_stops_growing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
