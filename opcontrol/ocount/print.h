/* Readings in OProfile's two layouts: a table, and CSV. */
#ifndef OCOUNT_PRINT_H
#define OCOUNT_PRINT_H

#include "opcontrol/ocount/counters.h"

struct ocount_printer {
	FILE *out;
	const struct ocount_plan *plan;
	const char *command; /* its path, if the target is one */
	bool brief;
	bool timed; /* each reading is an interval, and begins with the time */
};

void ocount_print(const struct ocount_printer *printer, const struct ocount_reading *reading,
		  uint64_t wall_ns);

#endif
