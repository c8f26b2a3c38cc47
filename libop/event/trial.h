/* Opening an event on trial, to learn whether this machine and this user can count it. */
#ifndef OP_EVENT_TRIAL_H
#define OP_EVENT_TRIAL_H

#include "libop/event/resolve.h"

/*
 * Gives a resolved event its modes and precision, and keeps the targets that open. It falls back
 * to user space where the kernel is forbidden, which shows in the event's flags. The code of the
 * error is ENODEV if the machine lacks the event, and another if it could be counted otherwise.
 */
OP_MUST_CHECK struct op_error *op_event_try(const struct op_resolver *resolver,
					    const struct op_event_spec *spec,
					    struct op_event *event);

#endif
