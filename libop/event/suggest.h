/* The known names nearest to a misspelt one, as "did you mean A, B or C? " or as "". */
#ifndef OP_EVENT_SUGGEST_H
#define OP_EVENT_SUGGEST_H

#include "libop/event/model.h"
#include "libop/event/pmu.h"

/* The caller frees the results. `model` may be NULL. */
char *op_suggest_events(const struct op_pmus *pmus, const struct op_model *model, const char *name);
char *op_suggest_pmus(const struct op_pmus *pmus, const char *name);

#endif
