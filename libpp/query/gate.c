#include "libpp/query/gate.h"

#include <errno.h>

#include "libpp/query/stack.h"
#include "libpp/query/tabulate.h"

static void judge(struct pp_excess excess, double percent, struct pp_excesses *ret)
{
	excess.is_beyond_noise = excess.change.sigmas > PP_TOTAL_SIGMAS;
	if (pp_change_growth(excess.change) > percent)
		op_vec_push(ret, excess);
}

static void judge_functions(const struct pp_table *table, uint32_t column, double percent,
			    bool inclusive, struct pp_excesses *ret)
{
	for (uint32_t id = 0; id < table->rows.count; id++) {
		const struct pp_row *row = &table->rows.items[id];
		uint32_t function = row->ids.function;
		unsigned chosen = function < PP_TRUNCATED && row->profile->chosen_functions ?
					  row->profile->chosen_functions[function] :
					  0;
		enum pp_sum sum = inclusive || (chosen & PP_FOCUSED) ? PP_SUM_TOTAL : PP_SUM_SELF;

		if (chosen)
			judge((struct pp_excess){ .function =
							  pp_function_name(row->profile, function),
						  .column = column,
						  .change =
							  pp_table_change(table, id, column, sum) },
			      percent, ret);
	}
}

struct op_error *pp_gate_check(const struct pp_pairing *pairing, double percent, bool inclusive,
			       struct pp_excesses *ret)
{
	struct pp_table_options options = { .shape = PP_SHAPE_SYMBOLS, .inclusive = true };
	OP_AUTO(pp_table) *table = NULL;

	if (pairing->new->chosen_functions)
		OP_TRY(pp_table_create(pairing->new, pairing, &options, &table));
	op_for_each (column, &pairing->new_identity.columns) {
		if (*column == OP_NONE)
			continue;
		if (pairing->scales[*column].is_of_shares)
			return op_error_new(
				EINVAL,
				"--fail-above cannot compare different events; record both sides with the same one");
		judge((struct pp_excess){ .column = *column, .change = pairing->totals[*column] },
		      percent, ret);
		if (table)
			judge_functions(table, *column, percent, inclusive, ret);
	}
	return NULL;
}
