/*
 * From the records' clock to a pack's windows and coverage, which are in wall-clock time. When the
 * wall clock steps, or the machine was suspended, the window ends and another begins.
 */
#ifndef OPD_COLLECT_TIMELINE_H
#define OPD_COLLECT_TIMELINE_H

#include "libop/store/pack.h"

struct opd_timeline {
	uint64_t window_ns; /* 0 for one window a pack */
	int64_t wall_offset_ns;
	bool sampling;
	uint64_t since_ns; /* from when the pack's coverage is still to be written; 0 if unknown */
	uint32_t window; /* the open one, or OP_NONE */
	uint64_t window_end_ns, latest_ns;
};

void opd_timeline_init(struct opd_timeline *timeline, uint64_t window_ns, int64_t wall_offset_ns);

uint32_t opd_timeline_open(struct opd_timeline *timeline, struct op_pack *pack, uint64_t time_ns);

/* The window for something at that time. What comes late goes in the open one. */
static inline uint32_t opd_timeline_window(struct opd_timeline *timeline, struct op_pack *pack,
					   uint64_t time_ns)
{
	if (timeline->window == OP_NONE || time_ns >= timeline->window_end_ns)
		opd_timeline_open(timeline, pack, time_ns);
	timeline->latest_ns = OP_MAX(timeline->latest_ns, time_ns);
	return timeline->window;
}

/* The second since 1970 at that time, and when it ends. */
uint64_t opd_timeline_second(const struct opd_timeline *timeline, uint64_t time_ns,
			     uint64_t *ret_end_ns);

/* Ends the open window, and writes the coverage so far. */
void opd_timeline_close(struct opd_timeline *timeline, struct op_pack *pack, uint64_t time_ns);
void opd_timeline_set_sampling(struct opd_timeline *timeline, struct op_pack *pack, bool on,
			       uint64_t time_ns);
/* Takes a new offset from `time_ns` on, if it is a step and not the error of reading two clocks. */
void opd_timeline_set_offset(struct opd_timeline *timeline, struct op_pack *pack,
			     int64_t wall_offset_ns, uint64_t time_ns);

#endif
