/*
 * Reading a part to the second, from its load. That knows who ran and when, but no code, so its
 * counts all lie in one image that has no name.
 */
#ifndef OP_STORE_SECONDS_H
#define OP_STORE_SECONDS_H

#include "libop/store/part.h"

/*
 * Whether a loaded part's windows are too coarse for the selection's `step_ns`, and its load has
 * every sample of the wanted events. It lacks waits, and what an earlier release recorded.
 */
bool op_seconds_serve(const struct op_part *part, const struct op_selection *selection);
/* Adds the load of such a part to the merger's pack, as counts. */
void op_seconds_read(const struct op_part *part, struct op_merger *merger);

#endif
