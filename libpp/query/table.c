#include "libpp/query/table.h"

bool pp_table_has_room(struct pp_table *table, uint64_t rows)
{
	table->is_too_large |= table->rows.count + rows > PP_MAX_STACK_ROWS;
	return !table->is_too_large;
}

void pp_table_destroy(struct pp_table *table)
{
	if (!table)
		return;
	op_vec_deinit(&table->columns);
	op_vec_deinit(&table->wholes);
	op_table_deinit(&table->rows);
	op_table_deinit(&table->other_cells);
	op_table_deinit(&table->run_cells);
	pp_state_table_deinit(&table->states);
	op_vec_deinit(&table->beyond_top);
	op_vec_deinit(&table->order);
	op_vec_deinit(&table->children);
	free(table);
}
