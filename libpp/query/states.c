#include "libpp/query/states.h"

void pp_state_table_deinit(struct pp_state_table *table)
{
	op_table_deinit(&table->rows);
	op_table_deinit(&table->calls);
}

void pp_state_table_add(struct pp_state_table *table, uint32_t row, uint32_t sum,
			enum pp_state state, const char *call, uint64_t ns)
{
	struct pp_states *states = &op_table_row(&table->rows, states, { row, sum })->states;

	states->ns[state] += ns;
	if (!call)
		return;

	uint64_t call_ns = op_table_row(&table->calls, ns, { call, row })->ns += ns;

	if (call_ns > states->call_ns) {
		states->call = call;
		states->call_ns = call_ns;
	}
}

struct pp_states pp_state_table_get(const struct pp_state_table *table, uint32_t row, uint32_t sum)
{
	uint32_t id = op_table_find(&table->rows, states, { row, sum });

	return id == OP_NONE ? (struct pp_states){ 0 } : table->rows.items[id].states;
}

struct pp_states pp_profile_states(const struct pp_profile *profile, uint32_t leader)
{
	struct pp_states states = { 0 };

	op_for_each (count, &profile->pack->counts)
		if (profile->event_leaders.items[count->event] == leader)
			states.ns[pp_state_of(&profile->pack->events.items[count->event])] +=
				count->period;
	return states;
}

uint64_t pp_states_total(const struct pp_states *states)
{
	uint64_t total = 0;

	for (enum pp_state state = 0; state < PP_STATE_COUNT; state++)
		total += states->ns[state];
	return total;
}

enum pp_state pp_states_main(const struct pp_states *states)
{
	enum pp_state most = PP_ON_CPU;

	for (enum pp_state state = 0; state < PP_STATE_COUNT; state++)
		if (states->ns[state] > states->ns[most])
			most = state;
	return most;
}
