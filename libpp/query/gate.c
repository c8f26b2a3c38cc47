#include "libpp/query/gate.h"

#include <errno.h>

#include "libpp/query/pattern.h"
#include "libpp/query/stack.h"
#include "libpp/query/tabulate.h"

struct gate {
	/* The chosen functions that either side has samples of; first, so that OP_AUTO_FREE guards
	 * it. */
	OP_VEC(const struct pp_function *) sampled;
	double percent;
	bool inclusive;
	struct pp_excesses *excesses;
};

static void judge(struct gate *gate, struct pp_excess excess)
{
	excess.is_beyond_noise = excess.change.sigmas > PP_TOTAL_SIGMAS;
	if (pp_change_growth(excess.change) > gate->percent)
		op_vec_push(gate->excesses, excess);
}

static void judge_functions(const struct pp_table *table, uint32_t column, struct gate *gate)
{
	for (uint32_t id = 0; id < table->rows.count; id++) {
		const struct pp_row *row = &table->rows.items[id];
		uint32_t function = row->ids.function;
		unsigned chosen = function < PP_TRUNCATED && row->profile->chosen_functions ?
					  row->profile->chosen_functions[function] :
					  0;
		enum pp_sum sum =
			gate->inclusive || (chosen & PP_FOCUSED) ? PP_SUM_TOTAL : PP_SUM_SELF;

		if (!chosen)
			continue;
		struct pp_change change = pp_table_change(table, id, column, sum);

		if (change.old > 0 || change.now > 0)
			op_vec_push(&gate->sampled,
				    &row->profile->names->functions.items[function]);
		judge(gate,
		      (struct pp_excess){ .function = pp_function_name(row->profile, function),
					  .column = column,
					  .change = change });
	}
}

/* A name that was mistyped, or whose function has been renamed, must not pass for want of samples.
 */
static struct op_error *require_judged(const struct gate *gate, const struct op_string_vec *texts,
				       enum pp_pattern_syntax syntax)
{
	op_for_each (text, texts) {
		OP_CLEANUP(pp_pattern_deinit) struct pp_pattern pattern = { 0 };
		/* That only chooses stacks, and is no function. */
		bool matched = syntax == PP_PATTERN_WILD && !strcmp(*text, PP_TRUNCATED_NAME);

		OP_TRY(pp_pattern_init(&pattern, *text, syntax));
		op_for_each (function, &gate->sampled)
			matched = matched || pp_pattern_matches(&pattern, *function);
		if (!matched)
			return op_error_new(
				ENOENT,
				"--fail-above cannot judge \"%s\", as neither side has a sample of it; opreport -l lists the names",
				*text);
	}
	return NULL;
}

struct op_error *pp_gate_check(const struct pp_pairing *pairing, const struct pp_options *options,
			       double percent, bool inclusive, struct pp_excesses *ret)
{
	OP_AUTO_FREE struct gate gate = { .percent = percent,
					  .inclusive = inclusive,
					  .excesses = ret };
	struct pp_table_options shape = { .shape = PP_SHAPE_SYMBOLS, .inclusive = true };
	OP_AUTO(pp_table) *table = NULL;

	if (pairing->new->chosen_functions)
		OP_TRY(pp_table_create(pairing->new, pairing, &shape, &table));
	op_for_each (column, &pairing->new_identity.columns) {
		if (*column == OP_NONE)
			continue;
		if (pairing->scales[*column].is_of_shares)
			return op_error_new(
				EINVAL,
				"--fail-above cannot compare different events; record both sides with the same one");
		judge(&gate,
		      (struct pp_excess){ .column = *column, .change = pairing->totals[*column] });
		if (table)
			judge_functions(table, *column, &gate);
	}
	OP_TRY(require_judged(&gate, &options->include_symbols, PP_PATTERN_EXACT));
	return require_judged(&gate, &options->focus, PP_PATTERN_WILD);
}
