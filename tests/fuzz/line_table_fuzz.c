/* A DWARF line table. The input stands for its string sections too. */
#include "libpp/symbol/line_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint64_t wanted[] = { 2, 0x1050, 0x1130, 0x1200, UINT64_MAX - 5 };
	const struct op_u64_vec addresses = { wanted, OP_ARRAY_SIZE(wanted),
					      OP_ARRAY_SIZE(wanted) };
	const struct op_cursor bytes = op_cursor_over(data, size);
	struct pp_line_row rows[OP_ARRAY_SIZE(wanted)] = { 0 };
	OP_AUTO_INTERNER strings = { 0 };
	struct pp_line_table table;

	pp_line_table_init(&table, &(struct pp_line_sections){ bytes, bytes, bytes, false }, 0,
			   "/a");
	pp_line_table_find(&table, &addresses, rows);
	for (size_t i = 0; i < OP_ARRAY_SIZE(rows); i++)
		pp_line_table_path(&table, rows[i].file, &strings);
	pp_line_table_deinit(&table);
	return 0;
}
