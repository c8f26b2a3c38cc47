/* The names that are built in, from events/. Lookups ignore letter case and give NULL for none. */
#ifndef OP_EVENT_NAMES_H
#define OP_EVENT_NAMES_H

#include <stddef.h>
#include <stdint.h>

enum op_event_trait {
	OP_TRAIT_CYCLES = 1, /* may fall back to the timer */
	OP_TRAIT_CLOCK = 2, /* counts nanoseconds */
	OP_TRAIT_FREQUENT = 4, /* happens about once a cycle */
	OP_TRAIT_KERNEL_ONLY = 8, /* never happens in user space */
};

struct op_generic_event {
	const char *name;
	const char *description;
	uint64_t config;
	uint32_t type;
	uint32_t traits;
};

struct op_event_alias {
	const char *name; /* may end in a * */
	const char *meaning; /* a generic or sysfs event, or NULL */
	uint64_t unit_mask; /* one that leaves the meaning as it is */
};

struct op_cpu_type_alias {
	const char *name;
	const char *model; /* as libpfm4 has it */
};

/* Each ends with a row whose name is NULL. */
extern const struct op_generic_event op_generic_events[];
extern const struct op_event_alias op_event_aliases[];
extern const struct op_cpu_type_alias op_cpu_type_aliases[];

const struct op_generic_event *op_generic_event_find(const char *name);
const struct op_event_alias *op_event_alias_find(const char *name);
const struct op_cpu_type_alias *op_cpu_type_alias_find(const char *name);

/* The least COUNT for an event with these traits. */
uint64_t op_event_min_count(uint32_t traits);

#endif
