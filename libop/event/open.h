/* perf_event_open(), and its refusals as sentences that give the way out. */
#ifndef OP_EVENT_OPEN_H
#define OP_EVENT_OPEN_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/types.h>

#include "libop/base/error.h"

/* What an event watches, as the system call takes it. */
struct op_perf_scope {
	pid_t pid; /* 0 for the caller, -1 for all, or a descriptor if `cgroup` is set */
	int cpu; /* -1 for any */
	bool cgroup;
};

/* Returns a descriptor that closes on exec, or -1 with errno set. Fills in the attribute's size. */
int op_perf_open(const struct perf_event_attr *attr, struct op_perf_scope scope);

/* Why op_perf_open() failed with errno `code` for the event called `name`. */
OP_ALLOCATES struct op_error *op_perf_error(int code, const char *name,
					    const struct perf_event_attr *attr,
					    struct op_perf_scope scope);

/* The same for EACCES and EPERM, at that value of kernel.perf_event_paranoid. */
OP_ALLOCATES struct op_error *op_perf_permission_error(int code, const char *name,
						       const struct perf_event_attr *attr,
						       struct op_perf_scope scope, long paranoid);

/* Above this kernel.perf_event_paranoid, a plain user may not sample at all. */
#define OP_HIGHEST_USABLE_PARANOIA 2

/* The sysctl kernel.perf_event_NAME, such as "paranoid" or "max_sample_rate". */
long op_perf_setting(const char *name, long fallback);

/*
 * Events take a descriptor for each task and CPU, so this lifts the limit on descriptors as far
 * as it may. Children inherit it: create the op_child first.
 */
void op_perf_allow_descriptors(void);

#endif
