/*
 * Naming an image draws on its *kin*: the images of its pack that have the same id, code or
 * build-id. These are found once, so that no image need be compared with all the others.
 */
#ifndef PP_SYMBOL_KIN_H
#define PP_SYMBOL_KIN_H

#include "libop/store/pack.h"

/* By image. The images of one family are chained in the pack's order, and OP_NONE ends a chain. */
struct pp_kin {
	uint32_t first, next;
};

/* The caller frees the result. */
struct pp_kin *pp_kin_find(const struct op_pack *pack);

/* Declares `id`, and runs it over the family of `image`; or if `kin` is NULL, over the pack. */
#define pp_for_each_kin(id, kin, pack, image)                                         \
	for (uint32_t id = (kin) ? (kin)[image].first : 0; id < (pack)->images.count; \
	     id = (kin) ? (kin)[id].next : id + 1)

#endif
