/* What the threads were doing in the rows of a table that has waits. */
#ifndef PP_QUERY_STATES_H
#define PP_QUERY_STATES_H

#include "libpp/query/profile.h"

struct pp_states {
	uint64_t ns[PP_STATE_COUNT];
	const char *call; /* the function in which most of its own waiting was done; or NULL */
	uint64_t call_ns;
};

struct pp_row_states {
	uint32_t row, sum;

	struct pp_states states;
};

struct pp_row_call {
	const char *call;
	uint32_t row, zero;

	uint64_t ns;
};

/* A zeroed one is empty. `sum` is an enum pp_sum. */
struct pp_state_table {
	OP_TABLE(struct pp_row_states) rows;
	OP_TABLE(struct pp_row_call) calls;
};

void pp_state_table_deinit(struct pp_state_table *table);
/* `call` may be NULL, and outlives the table. */
void pp_state_table_add(struct pp_state_table *table, uint32_t row, uint32_t sum,
			enum pp_state state, const char *call, uint64_t ns);
struct pp_states pp_state_table_get(const struct pp_state_table *table, uint32_t row, uint32_t sum);

/* Of all the columns that `leader` leads. */
struct pp_states pp_profile_states(const struct pp_profile *profile, uint32_t leader);

uint64_t pp_states_total(const struct pp_states *states);
/* The one that has the most time. */
enum pp_state pp_states_main(const struct pp_states *states);

#endif
