/*
 * What time does to the current session: the journal is sealed each hour, and a day's epochs are
 * merged once they are a day old. Near the size bound the oldest are coarsened to the hour, and
 * past either bound they go. doc/history.md has the rules.
 */
#ifndef OP_STORE_HISTORY_H
#define OP_STORE_HISTORY_H

#include "libop/store/ages.h"
#include "libop/store/kept.h"

/* Frames share nothing, so a long journal is slow to read. */
#define OP_MAX_JOURNAL_SIZE (UINT64_C(24) << 20)

struct op_history {
	/* Set by the caller; the rest starts as zero. */
	struct op_current *current;
	struct op_kept *kept;
	uint64_t max_age_ns, max_size;

	/* A merge goes on over several calls, so that flushes need not wait for all of it. */
	struct op_draft merge;
	enum op_epoch_stage merge_stage;
	uint64_t merged_flush, last_merge_flush;

	struct op_ages ages;
	uint64_t noted_ns; /* when the ages were last stored */

	uint64_t last_wall_ns; /* of the previous call */
	uint64_t failed_wall_ns; /* when sealing or merging last failed */
	uint64_t aged_wall_ns; /* when the kept files were last aged */
	bool surveyed; /* the kept files, since the sessions last changed hands */
	uint64_t stuck_flush; /* the last sealed one when nothing more could be removed, plus one */
};

OP_MUST_CHECK struct op_error *op_history_maintain(struct op_history *history, struct op_now now);
/* Leaves the ages for the next writer. */
void op_history_deinit(struct op_history *history);
/* Gives up a merge that is under way. Due before anything else changes the session's epochs. */
void op_history_interrupt(struct op_history *history);
/* The room that the size bound leaves to the kept files of the current session. */
struct op_kept_share op_history_kept_share(struct op_history *history);
/* Removes the kept files that no session needs. */
OP_MUST_CHECK struct op_error *op_history_sweep(struct op_history *history);

#endif
