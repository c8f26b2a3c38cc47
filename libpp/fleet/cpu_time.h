/*
 * Which samples Pyroscope is to show as CPU time. It files a profile under process_cpu by its type,
 * cpu/nanoseconds, so cycles must be turned into time. Within a window only one event may stand for
 * the user's time and one for the kernel's, or the same time would count twice; a clock comes
 * first. Each kind of wait has a type of its own, and so have idle threads.
 */
#ifndef PP_FLEET_CPU_TIME_H
#define PP_FLEET_CPU_TIME_H

#include "libop/store/pack.h"

struct pp_event_total {
	uint32_t window, event;

	uint64_t samples, period;
};

struct pp_cpu_time {
	const struct op_pack *pack;
	OP_TABLE(struct pp_event_total) totals;
};

void pp_cpu_time_init(struct pp_cpu_time *cpu_time, const struct op_pack *pack);
void pp_cpu_time_deinit(struct pp_cpu_time *cpu_time);

/*
 * Takes copies of the pack's counts, of one window and event. If they are time, makes their periods
 * nanoseconds and returns pprof's type for them. Otherwise returns NULL.
 */
const char *pp_cpu_time_convert(const struct pp_cpu_time *cpu_time, struct op_count *counts,
				size_t count);

#endif
