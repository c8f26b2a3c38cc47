/*
 * The account of packs that never reached the disk. Their counts are gone, but
 * their samples are written as dropped with the next pack that does, and their time as sampled.
 * It stays small however many packs go into it: all fall in one window.
 */
#ifndef OPD_COLLECT_DROPPED_H
#define OPD_COLLECT_DROPPED_H

#include "libop/store/pack.h"

/* Adds a pack's account to `*dropped`, which may be NULL. Its stored samples count as `reason`. */
void opd_dropped_add(struct op_pack **dropped, const struct op_pack *lost, enum op_counter reason);
/* Moves that account, if there is one, into a pack. */
void opd_dropped_move(struct op_pack **dropped, struct op_pack *into);

#endif
