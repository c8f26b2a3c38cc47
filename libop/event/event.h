/*
 * From an event as people write it (see spec.h) to what perf_event_open() needs. Each event in a
 * list has been opened once on trial, and its `info` says what it really counts.
 */
#ifndef OP_EVENT_EVENT_H
#define OP_EVENT_EVENT_H

#include <linux/perf_event.h>

#include "libop/base/error.h"
#include "libop/event/open.h"
#include "libop/store/pack.h"

#define OP_DEFAULT_FREQUENCY_HZ 999
/* The timer stands in for cycles at no more than this. */
#define OP_MAX_FALLBACK_HZ 4000
#define OP_MAX_EVENTS 24

/* The event on one PMU. A hybrid CPU has one for each kind of core. */
struct op_event_target {
	/* What to count, in which modes, and how often; what to record is left to the caller. */
	struct perf_event_attr attr;
	struct op_u32_vec cpus; /* empty for all */
	const char *pmu; /* its name in sysfs, or "" */
	unsigned max_precision;
};

struct op_event {
	struct op_event_info info;
	OP_VEC(struct op_event_target) targets;
	const char *spec; /* gives this event again */
	uint64_t number; /* its code on its PMU, without the unit mask */
	uint32_t traits; /* enum op_event_trait */
	bool on_cores; /* it takes one of the CPU's hardware counters */
	bool kernel_forbidden; /* the kernel was asked for, and is left out */
	bool partial; /* some kinds of core lack it */
	bool shared; /* it counts for a socket or the like, and not for a task */
	const char *unit; /* "Joules", say, of a count times `scale`; or "" */
	double scale;
};

void op_event_deinit(struct op_event *event);
#define OP_AUTO_EVENT OP_CLEANUP(op_event_deinit) struct op_event

struct op_event_list {
	OP_VEC(struct op_event) events;
	struct op_interner strings;
};

struct op_event_options {
	/* Each is a comma-separated list, or "default". With none, the default event is taken. */
	const char *const *specs;
	size_t spec_count;
	bool counting; /* specifications have no COUNT, and nothing is sampled */
	uint32_t frequency_hz; /* for events with no COUNT; 0 is the default */
	bool wall; /* off-cpu is added; and the default is cpu-clock, which can be summed with it */
	bool whole_cpus; /* they are for the whole machine or a cgroup, and not for tasks */
	const char *cpu_type; /* another model, whose events are looked up and never opened */
	const char *sysfs; /* NULL is /sys */
	double cpu_mhz; /* 0 is this machine's */
	/* Opens and closes an event, and returns 0 or an errno value. NULL asks the kernel. */
	int (*try_open)(const struct perf_event_attr *attr, struct op_perf_scope scope);
	/* Hears of fallbacks: from cycles to the timer, and to user space alone. */
	struct op_notifier notifier;
};

/* Parses the events and checks that this machine, and this user, can count each of them. */
OP_MUST_CHECK struct op_error *op_event_list_create(const struct op_event_options *options,
						    struct op_event_list **ret);
void op_event_list_destroy(struct op_event_list *list);
OP_DEFINE_AUTO(op_event_list)

/* The rate by which a COUNT of cycles is taken for a time: a usual one if it is not known. */
uint64_t op_event_cycles_per_second(const struct op_event_options *options);

/* A specification that gives this event again. The caller frees it. */
char *op_event_format(const struct op_event *event);

#endif
