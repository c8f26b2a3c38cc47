/* Pairs of events whose quotient says more than either: instructions a cycle, and miss rates. */
#ifndef OP_EVENT_RATIO_H
#define OP_EVENT_RATIO_H

#include "libop/store/pack.h"

struct op_ratio {
	char title[32]; /* such as "IPC" or "branch miss" */
	bool is_percent;
};

/* Whether `part` over `whole` is such a quotient. They must count the same modes. */
bool op_ratio_find(const struct op_event_info *part, const struct op_event_info *whole,
		   struct op_ratio *ret);

#endif
