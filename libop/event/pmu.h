/*
 * The kernel's performance monitoring units, as /sys/bus/event_source/devices describes them.
 * A core PMU counts what a CPU executes; a hybrid CPU has one for each kind of core.
 */
#ifndef OP_EVENT_PMU_H
#define OP_EVENT_PMU_H

#include <stdbool.h>

#include "libop/base/error.h"
#include "libop/event/code.h"

struct op_pmu {
	char *name;
	char *path;
	uint32_t type;
	bool core;
	bool shared; /* it counts for a whole socket or the like, and not for a task */
	struct op_u32_vec cpus; /* where to open it; empty for anywhere */
};

struct op_pmus {
	OP_VEC(struct op_pmu) all; /* by name */
	size_t core_count;
};

/* What PMU/TERMS/ comes to. Its strings are the caller's to release. */
struct op_pmu_event {
	struct op_event_code code;
	uint64_t period; /* from period=N, else 0 */
	char *label; /* from name=TEXT, else NULL */
	char *unit; /* of the count times `scale`, or NULL */
	double scale;
};

void op_pmu_event_deinit(struct op_pmu_event *event);
#define OP_AUTO_PMU_EVENT OP_CLEANUP(op_pmu_event_deinit) struct op_pmu_event

/* Without sysfs there are none. A kind of core whose CPUs are all offline is left out. */
void op_pmus_init(struct op_pmus *pmus, const char *sysfs);
void op_pmus_deinit(struct op_pmus *pmus);

/* "cpu" stands for each core PMU, and NAME for each of NAME_0, NAME_1 and so on. */
bool op_pmu_matches(const struct op_pmu *pmu, const char *name);
/* The most that precise_ip achieves on a core PMU. Some accept more, and ignore it. */
unsigned op_pmu_max_precision(const struct op_pmus *pmus, const struct op_pmu *pmu);

/* Appends the names of its events. */
void op_pmu_list_events(const struct op_pmu *pmu, struct op_string_vec *ret);
bool op_pmu_has_event(const struct op_pmu *pmu, const char *name);
/* Whether it says that it lacks an event which it would nevertheless open, and never count. */
bool op_pmu_lacks_code(const struct op_pmu *pmu, uint64_t config);

/* `terms` are events, TERM=VALUE and TERM, with commas between; later ones prevail. */
OP_MUST_CHECK struct op_error *op_pmu_encode(const struct op_pmu *pmu, const char *terms,
					     struct op_pmu_event *ret);

#endif
