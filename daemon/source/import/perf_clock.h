/*
 * When a perf recording was made. Its times count from a boot, and most recordings do not say when
 * that was. The file's mtime and, on the same machine, the present reading of the same clock each
 * give a time that cannot be too early, so the earlier of the two is taken.
 */
#ifndef OPD_SOURCE_IMPORT_PERF_CLOCK_H
#define OPD_SOURCE_IMPORT_PERF_CLOCK_H

#include "daemon/source/import/perf_header.h"

struct opd_door;

struct opd_perf_clock {
	uint64_t first_time_ns, last_time_ns; /* of the records that have been seen */
	uint64_t written_wall_ns; /* the file's mtime; 0 for a pipe */
	int64_t wall_offset_ns;
	bool may_be_local; /* nothing says that it is of another machine */
	bool is_this_boot; /* and its times fit this boot's clock */
};

/* Fills in the rest, given the three times. */
void opd_perf_clock_place(struct opd_perf_clock *clock, const struct opd_perf_header *header,
			  struct opd_door *door);

/* The records that perf makes up have no time, and stand for the start. */
static inline uint64_t opd_perf_clock_wall_ns(const struct opd_perf_clock *clock, uint64_t time_ns)
{
	return OP_MAX(time_ns, clock->first_time_ns) + (uint64_t)clock->wall_offset_ns;
}

#endif
