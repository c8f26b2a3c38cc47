#include "libpp/query/summer.h"

#include "libpp/query/internal.h"

uint32_t pp_summer_row(struct pp_summer *summer, uint32_t parent, enum pp_role role,
		       struct pp_subject ids)
{
	const struct pp_identity *identity = summer->identity;
	struct pp_table *table = summer->table;
	struct pp_row key;

	/* Most rows are there already, so the rest of this large one is filled in only if not. */
	key.parent = parent;
	key.role = role;
	key.identity =
		(struct pp_subject){ pp_mapped(&identity->groups, ids.group),
				     pp_mapped(&identity->groups, ids.application),
				     pp_mapped(&identity->images, ids.image),
				     pp_mapped(&identity->functions, ids.function), ids.location };
	uint32_t id = op_table_lookup(&table->rows.untyped, &key, sizeof(key),
				      offsetof(struct pp_row, ids));

	if (id != OP_NONE)
		return id;
	return op_table_id(
		&table->rows, ids,
		{ .parent = parent,
		  .role = role,
		  .identity = key.identity,
		  .ids = ids,
		  .profile = summer->profile,
		  .depth = parent == OP_NONE ? 0 : table->rows.items[parent].depth + 1 });
}

struct pp_sums *pp_summer_sums(struct pp_summer *summer, uint32_t row)
{
	struct pp_table *table = summer->table;

	if (!summer->column && !summer->is_old)
		return &table->rows.items[row].first;
	struct pp_cell *cell =
		&op_table_row(&table->other_cells, cell, { .row = row, .column = summer->column })
			 ->cell;

	return summer->is_old ? &cell->old : &cell->now;
}

void pp_summer_add_to_run(struct pp_summer *summer, uint32_t row, enum pp_sum sum)
{
	if (summer->table->pairing && summer->profile->runs.count > 1)
		op_table_row(&summer->table->run_cells, periods,
			     { row, summer->column, summer->run, summer->is_old, { 0, 0 } })
			->periods[sum] += summer->amount.period;
}

void pp_summer_add(struct pp_summer *summer, uint32_t row, enum pp_sum sum)
{
	struct pp_sums *sums = pp_summer_sums(summer, row);

	pp_amount_add(sum == PP_SUM_TOTAL ? &sums->total : &sums->self, summer->amount);
	pp_summer_add_to_run(summer, row, sum);
	if (summer->event && summer->table->rows.items[row].profile == summer->profile)
		pp_state_table_add(&summer->table->states, row, sum, pp_state_of(summer->event),
				   summer->call, summer->amount.period);
}

bool pp_summer_begin(struct pp_summer *summer, uint32_t window, uint32_t event, uint32_t context,
		     struct pp_amount amount)
{
	summer->run = pp_profile_run(summer->profile, window);
	summer->context = context;
	summer->column = pp_mapped(&summer->identity->columns,
				   pp_profile_column(summer->profile, event, context));
	summer->amount = amount;
	summer->event = summer->profile->waits.are_shown &&
					summer->profile->waits.leaders.items[event] != OP_NONE ?
				&summer->profile->pack->events.items[event] :
				NULL;
	return summer->column != OP_NONE;
}

struct pp_subject pp_summer_subject(const struct pp_summer *summer, uint32_t image,
				    uint32_t function)
{
	struct pp_subject ids = PP_NO_SUBJECT;

	ids.group = pp_profile_group(summer->profile, summer->context, image);
	if (summer->table->options.by_application)
		ids.application = summer->profile->contexts.items[summer->context].application;
	if (image == OP_NONE && summer->profile->grouping == PP_BY_IMAGE)
		ids.group = OP_NONE;
	ids.image = image;
	ids.function = function;
	return ids;
}

void pp_summer_deinit(struct pp_summer *summer)
{
	free(summer->recent);
	free(summer->known);
	op_table_deinit(&summer->calls);
	op_table_deinit(&summer->lanes);
	op_vec_deinit(&summer->functions);
}
