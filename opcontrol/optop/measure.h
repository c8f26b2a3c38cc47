/*
 * What optop can show of a pack. That is each of its events; but where there are waits, wall time
 * comes first in their place, and once more at the end with the idle threads.
 */
#ifndef OPTOP_MEASURE_H
#define OPTOP_MEASURE_H

#include "libop/store/pack.h"

struct optop_measure {
	const char *name;
	/* With waits, the CPU's clock, or NULL if there is none. */
	const struct op_event_info *event;
	bool has_waits, shows_idle;
};

uint32_t optop_measure_count(const struct op_pack *pack);
/* `index` is taken modulo their number. The pack has an event, and the result borrows from it. */
struct optop_measure optop_measure_at(const struct op_pack *pack, uint32_t index);
bool optop_measure_takes(const struct optop_measure *measure, const struct op_event_info *event);

#endif
