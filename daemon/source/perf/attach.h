/* Opening a plan on a target: on each CPU, rings and counters for each task. */
#ifndef OPD_SOURCE_PERF_ATTACH_H
#define OPD_SOURCE_PERF_ATTACH_H

#include "daemon/source/perf/percpu.h"
#include "daemon/source/perf/wakeup.h"

struct opd_attachment {
	struct opd_target target;
	struct opd_door *door;
	int epoll_fd;
	bool has_filter; /* the samples of whole CPUs are the target's alone */
	struct opd_wakeup wakeup;
	const struct op_event_list *events;
	struct opd_plan plan;
	struct opd_percpu_vec percpus;
	size_t task_count; /* that were given counters of their own */
};

/*
 * Fills `percpus`, shrinking the plan's rings until they can be locked in memory. Every thread of
 * a process and of its descendants is covered, even one that starts meanwhile.
 */
OP_MUST_CHECK struct op_error *opd_attach_all(struct opd_attachment *attachment);
/* Adds, as the last, a CPU that has come online. */
OP_MUST_CHECK struct op_error *opd_attach_cpu(struct opd_attachment *attachment, uint32_t cpu);
void opd_detach_all(struct opd_attachment *attachment);

#endif
