#include "libop/event/names.h"

#include <linux/perf_event.h>
#include <string.h>

/* The kernel never sets its sampling timer for less. */
#define MIN_CLOCK_NS 10000
/* With fewer, the interrupt comes again before the program has moved. */
#define MIN_FREQUENT_COUNT 500

#define HARDWARE(name, id, traits, description) \
	{ name, description, PERF_COUNT_HW_##id, PERF_TYPE_HARDWARE, traits },
#define SOFTWARE(name, id, traits, description) \
	{ name, description, PERF_COUNT_SW_##id, PERF_TYPE_SOFTWARE, traits },
#define CACHE(name, cache, operation, result, description)                        \
	{ name, description,                                                      \
	  PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
		  PERF_COUNT_HW_CACHE_RESULT_##result << 16,                      \
	  PERF_TYPE_HW_CACHE, 0 },
#define ALIAS(name, meaning, unit_mask) { name, meaning, unit_mask },
#define CPU_TYPE(name, model) { name, model },

const struct op_generic_event op_generic_events[] = {
#include "events/generic.def"
	{ 0 }
};

const struct op_event_alias op_event_aliases[] = {
#include "events/aliases.def"
	{ 0 }
};

const struct op_cpu_type_alias op_cpu_type_aliases[] = {
#include "events/cpu-types.def"
	{ 0 }
};

const struct op_generic_event *op_generic_event_find(const char *name)
{
	for (const struct op_generic_event *event = op_generic_events; event->name; event++)
		if (strcasecmp(event->name, name) == 0)
			return event;
	return NULL;
}

const struct op_event_alias *op_event_alias_find(const char *name)
{
	for (const struct op_event_alias *alias = op_event_aliases; alias->name; alias++) {
		size_t stem = strcspn(alias->name, "*");

		if (strncasecmp(alias->name, name, stem) == 0 &&
		    (alias->name[stem] == '*') == (name[stem] != '\0'))
			return alias;
	}
	return NULL;
}

const struct op_cpu_type_alias *op_cpu_type_alias_find(const char *name)
{
	for (const struct op_cpu_type_alias *alias = op_cpu_type_aliases; alias->name; alias++)
		if (strcasecmp(alias->name, name) == 0)
			return alias;
	return NULL;
}

uint64_t op_event_min_count(uint32_t traits)
{
	if (traits & OP_TRAIT_CLOCK)
		return MIN_CLOCK_NS;
	return traits & OP_TRAIT_FREQUENT ? MIN_FREQUENT_COUNT : 1;
}
