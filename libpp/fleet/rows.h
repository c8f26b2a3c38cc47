/*
 * A named profile as rows for ClickHouse. Events, contexts, images, symbols and stacks go into
 * dictionaries under a hash of what they say, so that every host gives the same thing the same id
 * and a row that is sent twice does no harm. No id is 0.
 */
#ifndef PP_FLEET_ROWS_H
#define PP_FLEET_ROWS_H

#include "libpp/fleet/engine.h"
#include "libpp/query/profile.h"

enum pp_dictionary {
	PP_EVENTS,
	PP_CONTEXTS,
	PP_IMAGES,
	PP_SYMBOLS,
	PP_STACKS,
	PP_PROCESSES, /* says more of the contexts that are one process, under their ids */
	PP_DICTIONARY_COUNT
};

/* The table, then its columns in the order of the rows; the first is the id. */
const char *pp_dictionary_table(enum pp_dictionary dictionary);
const char *pp_dictionary_columns(enum pp_dictionary dictionary);

union pp_ids OP_TABLE_BODY(uint64_t);

/* The ids of one count. Its application is its context with nothing but the program. */
struct pp_count_ids {
	uint64_t event, application, context, image, symbol;
	uint64_t stack; /* 0 if none was recorded */
};

struct pp_rows {
	const struct pp_profile *profile;
	union pp_ids *known; /* no row is made for these, and new ones are added */
	struct op_buf dictionaries[PP_DICTIONARY_COUNT];

	uint64_t *events, *contexts, *applications, *images, *symbols; /* 0 until asked for */
	struct op_u64_vec frames;
	struct op_buf row;
};

void pp_rows_init(struct pp_rows *rows, const struct pp_profile *profile, union pp_ids *known);
void pp_rows_deinit(struct pp_rows *rows);

/* These add to the dictionaries what their results refer to. */
/* `more_flags` is 0 or PP_EVENT_IDLE. */
uint64_t pp_rows_event(struct pp_rows *rows, uint32_t event, uint32_t more_flags);
struct pp_count_ids pp_rows_count(struct pp_rows *rows, const struct op_count *count);

#endif
