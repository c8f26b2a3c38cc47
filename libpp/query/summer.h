/* Finds a table's rows and adds amounts to them, for tabulate.c and trees.c. */
#ifndef PP_QUERY_SUMMER_H
#define PP_QUERY_SUMMER_H

#include "libpp/query/table.h"

#define PP_NO_SUBJECT ((struct pp_subject){ OP_NONE, OP_NONE, OP_NONE, OP_NONE, OP_NONE })

struct pp_call {
	uint32_t caller, callee, column; /* rows */
	uint32_t zero;

	struct pp_amount amount;
};

/* Counts that go to the same rows and cells. */
struct pp_lane {
	uint32_t owner, application, event, column, run;
};

/* What a location led to when it was last entered in a lane. A call seldom has two callees. */
struct pp_known {
	uint32_t lane;
	uint32_t row; /* of its innermost frame, or OP_NONE */
	uint32_t callee, call;
};

/* The row that a function had last, and in which context. */
struct pp_recent {
	uint32_t context_plus_one, row;
};

/* Adds one profile to a table. */
struct pp_summer {
	struct pp_table *table;
	const struct pp_profile *profile;
	const struct pp_identity *identity;
	bool is_old;
	struct pp_recent *recent; /* by function */
	OP_TABLE(struct pp_call) calls;
	OP_TABLE(struct pp_lane) lanes;
	struct pp_known *known; /* by location, and one more for the root of cut stacks */
	uint32_t lane; /* counted from 1 */
	struct op_u32_vec functions; /* for a tree, by identity: the first that has it */
	/* What is being added. */
	uint32_t context, column, run;
	const struct op_event_info *event; /* if the table keeps its state; else NULL */
	const char *call; /* that it waited in, or NULL */
	struct pp_amount amount;
};

void pp_summer_deinit(struct pp_summer *summer);

/* An id past the identities, such as OP_NONE, stands for itself. */
static inline uint32_t pp_mapped(const struct op_u32_vec *identities, uint32_t id)
{
	return id < identities->count ? identities->items[id] : id;
}

/* Says what is added next. False if the table leaves the event out. */
bool pp_summer_begin(struct pp_summer *summer, uint32_t window, uint32_t event, uint32_t context,
		     struct pp_amount amount);
struct pp_subject pp_summer_subject(const struct pp_summer *summer, uint32_t image,
				    uint32_t function);
/* Finds or adds a row. */
uint32_t pp_summer_row(struct pp_summer *summer, uint32_t parent, enum pp_role role,
		       struct pp_subject ids);
void pp_summer_add(struct pp_summer *summer, uint32_t row, enum pp_sum sum);
/* Only to what the row has in the run at hand. OP_NONE stands for all rows. */
void pp_summer_add_to_run(struct pp_summer *summer, uint32_t row, enum pp_sum sum);
/* What the row has so far, in the column at hand. */
struct pp_sums *pp_summer_sums(struct pp_summer *summer, uint32_t row);

#endif
