/*
 * The event off-cpu: the time that threads spend waiting. No PMU counts it, so it has no targets.
 * It is stored as three events, one for each enum op_wait_kind.
 */
#ifndef OP_EVENT_WAITS_H
#define OP_EVENT_WAITS_H

#include "libop/event/event.h"
#include "libop/event/spec.h"

#define OP_WAIT_EVENT "off-cpu"
#define OP_WAIT_DESCRIPTION "Nanoseconds that threads spent off the CPU"
/* Taking a sample costs a tenth of this. */
#define OP_WAIT_LEAST_PERIOD_NS 100000

/* Whether a list of specifications has it. */
bool op_wait_is_named(const char *list);

OP_MUST_CHECK struct op_error *op_wait_event_create(const struct op_event_options *options,
						    const struct op_event_spec *spec,
						    struct op_event *ret);
/* NULL if the list does not have it. */
const struct op_event *op_wait_event_find(const struct op_event_list *list);

uint64_t op_wait_period_ns(const struct op_event *event);
/* As it is stored for one kind of wait. */
struct op_event_info op_wait_describe(const struct op_event *event, enum op_wait_kind kind);

#endif
