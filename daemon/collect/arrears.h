/*
 * What is owed to the account for packs that never reached the disk. Their counts are gone, but
 * their samples are written as dropped with the next pack that does, and their time as sampled.
 * It stays small however many packs go into it: all fall in one window.
 */
#ifndef OPD_COLLECT_ARREARS_H
#define OPD_COLLECT_ARREARS_H

#include "libop/store/pack.h"

/* Takes the pack's account into `*arrears`, which may be NULL, with its stored samples as `reason`.
 */
void opd_arrears_add(struct op_pack **arrears, const struct op_pack *lost, enum op_counter reason);
/* Moves the arrears, if there are any, into a pack. */
void opd_arrears_settle(struct op_pack **arrears, struct op_pack *into);

#endif
