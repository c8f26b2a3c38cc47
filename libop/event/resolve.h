/*
 * From an event's name and unit mask to what to open on which CPUs, without asking the kernel.
 * Names are sought in this order: generic events, sysfs syntax, raw codes, the core PMUs' events
 * in sysfs, the model's own events, and aliases. So an alias yields to a true event of that name;
 * only those for cycles and software events, which mean the same everywhere, come first.
 */
#ifndef OP_EVENT_RESOLVE_H
#define OP_EVENT_RESOLVE_H

#include "libop/event/event.h"
#include "libop/event/model.h"
#include "libop/event/pmu.h"
#include "libop/event/spec.h"

struct op_resolver {
	const struct op_event_options *options;
	struct op_interner *strings; /* holds the strings of every result */
	struct op_pmus pmus;
	/* Both are NULL until the model is first needed. */
	struct op_model *model;
	struct op_error *model_error;
};

/* The arguments outlive the resolver. It fails only for a CPU type that cannot be had. */
OP_MUST_CHECK struct op_error *op_resolver_create(const struct op_event_options *options,
						  struct op_interner *strings,
						  struct op_resolver **ret);
void op_resolver_destroy(struct op_resolver *resolver);
OP_DEFINE_AUTO(op_resolver)

/* NULL, with `model_error` set, where there is no libpfm4. */
const struct op_model *op_resolver_model(struct op_resolver *resolver);

/*
 * Fills in a zeroed event, but for its modes and rate; release it even on failure. `spec` gets the
 * name's proper spelling, and the count from a period= term. An unknown name fails with ENOENT.
 */
OP_MUST_CHECK struct op_error *op_resolve(struct op_resolver *resolver, struct op_event_spec *spec,
					  struct op_event *ret);

#endif
