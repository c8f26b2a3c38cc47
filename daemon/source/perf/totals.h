/*
 * What each thread had counted when it exited. A sampling event that follows tasks does not tell,
 * so it gets a companion on each CPU that only counts. At a task's exit the kernel writes a READ
 * record for each companion that it inherited. It does so from whichever CPU the task is on, under
 * a lock of the original event's, so no two companions can share a ring.
 */
#ifndef OPD_SOURCE_PERF_TOTALS_H
#define OPD_SOURCE_PERF_TOTALS_H

#include "daemon/source/perf/ring.h"
#include "daemon/source/perf/target.h"
#include "libop/event/event.h"

/* Of one thread, on one CPU. */
struct opd_exit_total {
	uint32_t event;
	int32_t pid, tid;
	uint64_t value, running_ns;
};

struct opd_exit_counter {
	uint32_t event;
	int fd;
	struct opd_ring ring;
	uint64_t told_value, told_running_ns; /* the sums of its records */
};

struct opd_exit_totals {
	OP_VEC(struct opd_exit_counter) counters;
	OP_VEC(int) anchor_fds;
	OP_VEC(struct opd_exit_total) taken; /* the user's to empty */
};

/* Opens what it can: threads that get no counter are simply never told of. */
void opd_exit_totals_init(struct opd_exit_totals *totals, struct opd_door *door,
			  const struct opd_target *target, const struct op_event_list *events,
			  int epoll_fd);
void opd_exit_totals_deinit(struct opd_exit_totals *totals);

/* Adds to `taken` the threads that have exited since the last time. */
void opd_exit_totals_take(struct opd_exit_totals *totals);
/* The command's own thread gets no record. Once all its tasks have ended, it is what is left. */
void opd_exit_totals_take_command(struct opd_exit_totals *totals, pid_t pid);

#endif
