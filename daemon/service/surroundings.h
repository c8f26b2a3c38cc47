/* What a container can hide from root, with no error at the start and only poorer names later. */
#ifndef OPD_SERVICE_SURROUNDINGS_H
#define OPD_SERVICE_SURROUNDINGS_H

#include "daemon/source/perf/target.h"
#include "libop/base/error.h"

/* Warns of each thing that will be missing from a profile of the target, and says how to get it. */
void opd_surroundings_warn(const struct opd_target *target, struct op_notifier notifier);

#endif
