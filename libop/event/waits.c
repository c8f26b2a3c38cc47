#include "libop/event/waits.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "libop/base/clock.h"

#define LONGEST_PERIOD_NS OP_MINUTE

bool op_wait_is_named(const char *list)
{
	OP_AUTO_STRINGS specs = { 0 };

	op_event_spec_split(list, &specs);
	op_for_each (spec, &specs) {
		(*spec)[strcspn(*spec, ":")] = '\0';
		if (!strcasecmp(*spec, OP_WAIT_EVENT))
			return true;
	}
	return false;
}

struct op_error *op_wait_event_create(const struct op_event_options *options,
				      const struct op_event_spec *spec, struct op_event *ret)
{
	uint32_t frequency_hz = OP_MIN(options->frequency_hz ?: OP_DEFAULT_FREQUENCY_HZ,
				       (uint32_t)(OP_SECOND / OP_WAIT_LEAST_PERIOD_NS));

	if (options->counting)
		return op_error_new(EINVAL, OP_WAIT_EVENT " can only be sampled; use operf --wall");
	if (spec->count &&
	    (spec->count < OP_WAIT_LEAST_PERIOD_NS || spec->count > LONGEST_PERIOD_NS))
		return op_error_new(ERANGE,
				    "the count of " OP_WAIT_EVENT " must be from %d to %" PRIu64
				    " nanoseconds, not %" PRIu64,
				    OP_WAIT_LEAST_PERIOD_NS, LONGEST_PERIOD_NS, spec->count);
	if ((*spec->unit_mask && strcmp(spec->unit_mask, "0") != 0) || !spec->kernel ||
	    !spec->user || spec->precision)
		return op_error_new(EINVAL,
				    OP_WAIT_EVENT " takes only a count; every kind of wait "
						  "is recorded, and reports choose among them");
	*ret = (struct op_event){
		.info = { .name = OP_WAIT_EVENT,
			  .requested = "",
			  .description = OP_WAIT_DESCRIPTION,
			  .unit_mask_description = "",
			  .count = spec->count,
			  .frequency_hz = spec->count ? 0 : frequency_hz,
			  .flags = OP_EVENT_KERNEL | OP_EVENT_USER | OP_EVENT_CLOCK |
				   OP_EVENT_WAIT },
		.unit = "",
		.scale = 1,
	};
	return NULL;
}

const struct op_event *op_wait_event_find(const struct op_event_list *list)
{
	op_for_each (event, &list->events)
		if (event->info.flags & OP_EVENT_WAIT)
			return event;
	return NULL;
}

uint64_t op_wait_period_ns(const struct op_event *event)
{
	return event->info.count ?: OP_SECOND / event->info.frequency_hz;
}

struct op_event_info op_wait_describe(const struct op_event *event, enum op_wait_kind kind)
{
	struct op_event_info info = event->info;

	info.unit_mask = kind;
	info.unit_mask_description = kind == OP_WAIT_SLEEPING	     ? "asleep" :
				     kind == OP_WAIT_UNINTERRUPTIBLE ? "uninterruptible" :
								       "waiting for a CPU";
	return info;
}
