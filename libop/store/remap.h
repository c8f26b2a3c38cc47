/*
 * Moving rows from one pack's ids to another's, under a selection. A row of the small tables
 * (windows, contexts, images) is added to the target only when something taken refers to it.
 */
#ifndef OP_STORE_REMAP_H
#define OP_STORE_REMAP_H

#include "libop/store/selection.h"

struct op_verdict {
	uint32_t context, image;
	bool wanted;
};

struct op_merger {
	struct op_pack *into;
	const struct op_pack *from;
	struct op_selection selection;
	bool takes_all_time;
	struct op_span taken; /* the hull of the selected windows */
	uint32_t *windows, *events, *contexts, *images; /* by id in `from` */
	OP_TABLE(struct op_verdict) verdicts;
};

/* Also merges the events, account, notes, facts and coverage. */
void op_merger_init(struct op_merger *merger, struct op_pack *into, const struct op_pack *from,
		    const struct op_selection *selection);
void op_merger_deinit(struct op_merger *merger);
#define OP_AUTO_MERGER OP_CLEANUP(op_merger_deinit) struct op_merger

/* These take ids of `from`. The last three return ids of `into`, and are for what is wanted. */
bool op_merger_wants_window(const struct op_merger *merger, uint32_t window);
bool op_merger_wants_event(const struct op_merger *merger, uint32_t event);
bool op_merger_wants_key(struct op_merger *merger, uint32_t event, uint32_t context,
			 uint32_t image);
bool op_merger_wants(struct op_merger *merger, uint32_t window, uint32_t event, uint32_t context,
		     uint32_t image);
uint32_t op_merger_window(struct op_merger *merger, uint32_t window);
uint32_t op_merger_context(struct op_merger *merger, uint32_t context);
uint32_t op_merger_image(struct op_merger *merger, uint32_t image);
/* Whether `into` has it, for whatever reason. */
bool op_merger_knows_image(struct op_merger *merger, uint32_t image);
/* Adds a row of load to `target`, with the ids of `into`, if it is selected. */
void op_merger_load(struct op_merger *merger, struct op_load row, struct op_pack *target);

/* An array of OP_NONE, for the caller to free. */
uint32_t *op_id_map_create(size_t count);

#endif
