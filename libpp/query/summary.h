/* What a pack says of itself: how much was lost, and which time it covers. */
#ifndef PP_QUERY_SUMMARY_H
#define PP_QUERY_SUMMARY_H

#include "libop/store/pack.h"

/* Samples that were dropped by choice are neither lost nor due. */
struct pp_losses {
	uint64_t lost; /* by the kernel or by the recorder */
	uint64_t due; /* stored or lost */
	double percent;
};

/* For one event or, with OP_NONE, for all. */
struct pp_losses pp_losses_of(const struct op_pack *pack, uint32_t event);
/* The percentage of its time for which an event had a counter: below 100 if it was multiplexed. */
double pp_running_percent(const struct op_pack *pack, uint32_t event);

struct pp_coverage {
	struct op_span span; /* from the first moment of sampling to the last */
	uint64_t on_ns; /* how much of it was sampled; the gaps lie between `pack->coverage` */
};

struct pp_coverage pp_coverage_of(const struct op_pack *pack);
/* The same within `span`. */
struct pp_coverage pp_coverage_within(const struct op_pack *pack, struct op_span span);
/* The place in `pack->coverage` of the first span that ends after this time; or their count. */
size_t pp_coverage_after(const struct op_pack *pack, uint64_t wall_ns);

#endif
