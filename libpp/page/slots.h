/* The bars of a page's timeline: in order and apart, each holding one or more stored windows. */
#ifndef PP_PAGE_SLOTS_H
#define PP_PAGE_SLOTS_H

#include "libop/store/pack.h"

struct pp_slots {
	OP_VEC(struct op_span) spans; /* at least one */
	uint32_t *by_window;
};

/* Windows are joined until they are about `grain_ns` long. */
struct pp_slots *pp_slots_create(const struct op_pack *pack, uint64_t grain_ns);
void pp_slots_destroy(struct pp_slots *slots);
OP_DEFINE_AUTO(pp_slots)

#endif
