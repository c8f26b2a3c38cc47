/* The events that this machine opens for this user, or that another CPU model has. */
#ifndef OP_EVENT_CATALOG_H
#define OP_EVENT_CATALOG_H

#include "libop/event/event.h"
#include "libop/event/model.h"

enum op_event_group {
	OP_GROUP_GENERIC,
	OP_GROUP_MODEL,
	OP_GROUP_ALIAS,
	OP_GROUP_OTHER_PMU,
};

struct op_catalog_entry {
	const char *name;
	const char *description;
	enum op_event_group group;
	uint64_t number;
	uint64_t min_count;
	bool can_sample;
	bool shared; /* only for the whole machine */
	bool precise;
	struct op_unit_mask_vec masks;
};

struct op_catalog {
	const char *cpu_name;
	bool has_counters; /* some hardware event opens */
	const char *obstacle; /* why the list is shorter than it might be, or NULL */
	OP_VEC(struct op_catalog_entry) entries; /* by group; no name comes twice */
	struct op_interner strings;
};

/* Of the options, only `cpu_type`, `sysfs` and `try_open` matter. */
OP_MUST_CHECK struct op_error *op_catalog_create(const struct op_event_options *options,
						 struct op_catalog **ret);
void op_catalog_destroy(struct op_catalog *catalog);
OP_DEFINE_AUTO(op_catalog)

/* In either letter case. NULL if there is none. */
const struct op_catalog_entry *op_catalog_find(const struct op_catalog *catalog, const char *name);

#endif
