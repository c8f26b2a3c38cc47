/* From an event as people write it to what perf_event_open() needs. */
#ifndef OP_EVENT_EVENT_H
#define OP_EVENT_EVENT_H

#include <linux/perf_event.h>

#include "libop/base/error.h"
#include "libop/store/pack.h"

#define OP_DEFAULT_FREQUENCY_HZ 999
#define OP_MAX_EVENTS 24

/* The event on one PMU. A hybrid CPU has one for each kind of core. */
struct op_event_target {
	/* What to count, in which modes, and how often; what to record is left to the caller. */
	struct perf_event_attr attr;
	struct op_u32_vec cpus; /* empty for all */
};

struct op_event {
	struct op_event_info info;
	OP_VEC(struct op_event_target) targets;
};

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
	const char *sysfs; /* NULL is /sys */
	/* Hears of fallbacks: from cycles to the timer, and to user space alone. */
	struct op_notifier notifier;
};

/* Parses the events and checks that this machine, and this user, can count each of them. */
OP_MUST_CHECK struct op_error *op_event_list_create(const struct op_event_options *options,
						    struct op_event_list **ret);
void op_event_list_destroy(struct op_event_list *list);
OP_DEFINE_AUTO(op_event_list)

/* A specification that gives this event again. The caller frees it. */
char *op_event_format(const struct op_event *event);

#endif
