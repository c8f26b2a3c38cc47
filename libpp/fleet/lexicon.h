/*
 * The way back from the dictionaries' ids to rows of a pack. Ids are first wanted, then fetched,
 * with one query for each dictionary, and then looked up.
 *
 * A fleet keeps names and no addresses. Each symbol is one made-up offset, which an op_symbol
 * names. If it has namesakes, it has one line, whose file is what sets it apart from them.
 */
#ifndef PP_FLEET_LEXICON_H
#define PP_FLEET_LEXICON_H

#include "libpp/fleet/rows.h"

struct pp_lexicon_entry {
	uint64_t id;

	/* A row of the pack: for a symbol its location, and for a stack its callers. */
	uint32_t row;
	bool is_fetched;
};

/* Zeroed but for the first three. */
struct pp_lexicon {
	struct pp_engine *engine;
	struct op_pack *pack;
	bool wants_processes; /* or contexts come without theirs */
	OP_TABLE(struct pp_lexicon_entry) entries[PP_DICTIONARY_COUNT];
};

void pp_lexicon_deinit(struct pp_lexicon *lexicon);

void pp_lexicon_want(struct pp_lexicon *lexicon, enum pp_dictionary dictionary, uint64_t id);
/* Fetches what is wanted, and what that refers to. Fails if the server lacks any of it. */
OP_MUST_CHECK struct op_error *pp_lexicon_fetch(struct pp_lexicon *lexicon);
/* OP_NONE for an id that was never wanted. */
uint32_t pp_lexicon_row(const struct pp_lexicon *lexicon, enum pp_dictionary dictionary,
			uint64_t id);

/* The names of a pack whose locations all came from a lexicon. Opens no file. */
struct pp_names *pp_lexicon_names(const struct op_pack *pack,
				  const struct pp_names_options *options);

#endif
