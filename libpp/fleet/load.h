/*
 * A load is some parts of a session on their way to ClickHouse, each as a batch of its own. They
 * are named together, since that costs as much for one flush as for many. Its rows are stored first
 * and count for nothing until its rows in `batches` follow. A load that failed is never tried
 * again: a new one has new ids, so whatever was half stored stays unseen.
 */
#ifndef PP_FLEET_LOAD_H
#define PP_FLEET_LOAD_H

#include "libpp/fleet/rows.h"
#include "libpp/fleet/sender.h"

struct pp_batch {
	const struct op_part_info *part;
	uint64_t id, samples;
	uint64_t step; /* the seconds of its longest window */
	struct op_buf facts, coverage; /* as their columns take them */
};

struct pp_load {
	/* Set by the caller; the rest starts as zero. */
	struct pp_engine *engine;
	const struct pp_shipment *shipment;
	const struct op_string_vec *labels; /* with a host */
	union pp_ids *known; /* what the dictionaries hold; clear it after a failure */
	uint32_t quorum; /* of each insert */

	struct op_pack *pack;
	OP_VEC(struct pp_batch) batches;
	uint64_t samples;
};

void pp_load_deinit(struct pp_load *load);

/* Adds what was read of a part, and spoils `pack`. Parts come in order. */
void pp_load_add(struct pp_load *load, const struct op_part_info *part, struct op_pack *pack);
OP_MUST_CHECK struct op_error *pp_load_send(struct pp_load *load);

/* The span that the batch of a part has, in seconds. */
struct op_span pp_part_seconds(const struct op_part_info *part);

#endif
