#include "daemon/source/import/perf_events.h"

#include <inttypes.h>

#include "daemon/source/import/perf_deferred.h"
#include "daemon/source/import/perf_group.h"
#include "daemon/source/perf/plan.h"
#include "libop/base/text.h"
#include "libop/event/names.h"

static bool is_generic_type(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static const struct op_generic_event *find_generic(const struct perf_event_attr *attr)
{
	/* The upper half says which kind of core. */
	uint64_t config = is_generic_type(attr) ? (uint32_t)attr->config : attr->config;

	for (const struct op_generic_event *event = op_generic_events; event->name; event++)
		if (event->type == attr->type && event->config == config)
			return event;
	return NULL;
}

static char *name_from_attr(const struct perf_event_attr *attr)
{
	const struct op_generic_event *generic = find_generic(attr);
	const char *modes = attr->exclude_kernel ? ":u" : attr->exclude_user ? ":k" : "";

	if (generic)
		return op_asprintf("%s%s", generic->name, modes);
	if (attr->type == PERF_TYPE_RAW)
		return op_asprintf("r%" PRIx64 "%s", (uint64_t)attr->config, modes);
	return op_asprintf("%s%u-%#" PRIx64 "%s",
			   attr->type == PERF_TYPE_TRACEPOINT ? "tracepoint" : "type", attr->type,
			   (uint64_t)attr->config, modes);
}

/* "cycles:u" from "cpu_atom/cycles/u"; NULL if the event is not for one kind of core. */
static char *name_without_core(const struct opd_perf_event *event)
{
	const char *first = event->name ? strchr(event->name, '/') : NULL;
	const char *last = first ? strrchr(first + 1, '/') : NULL;

	if (!last || !(is_generic_type(&event->attr) || op_starts_with(event->name, "cpu_")) ||
	    memchr(first, '=', (size_t)(last - first)))
		return NULL;
	return op_asprintf("%.*s%s%s", (int)(last - first - 1), first + 1,
			   last[1] && last[1] != ':' ? ":" : "", last + 1);
}

static char *name_of(const struct opd_perf_header *header, const struct opd_perf_event *event)
{
	OP_AUTO_FREE char *plain = name_without_core(event);

	if (!event->name)
		return name_from_attr(&event->attr);
	if (!plain)
		return op_strdup(event->name);
	op_for_each (other, &header->events) {
		OP_AUTO_FREE char *other_plain = name_without_core(other);

		if (other_plain && other->name != event->name && !strcmp(other_plain, plain))
			return op_steal(plain);
	}
	return op_strdup(event->name);
}

static uint32_t flags_of(const struct perf_event_attr *attr)
{
	return (attr->exclude_kernel ? 0U : OP_EVENT_KERNEL) |
	       (attr->exclude_user ? 0U : OP_EVENT_USER) |
	       (opd_attr_is_clock(attr) ? OP_EVENT_CLOCK : 0U) |
	       (attr->precise_ip && attr->type != PERF_TYPE_SOFTWARE ? OP_EVENT_PRECISE : 0U);
}

void opd_perf_add_streams(const struct opd_perf_header *header, struct opd_streams *streams)
{
	OP_AUTO_FREE struct op_u32_vec numbers = { 0 };

	op_for_each (event, &header->events) {
		struct perf_event_attr layout = event->attr;
		const struct perf_event_attr *attr = &layout;
		const struct op_generic_event *generic = find_generic(attr);
		OP_AUTO_FREE char *name = name_of(header, event);
		struct op_event_info info = {
			.name = name,
			.description = generic ? generic->description : "as perf recorded it",
			.count = attr->freq ? 0 : attr->sample_period,
			.frequency_hz = attr->freq ? (uint32_t)attr->sample_freq : 0,
			.flags = flags_of(attr),
		};
		bool only_tracks =
			attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
		struct opd_stream_options stream = { attr, only_tracks ? NULL : &info, false,
						     false };

		if (opd_perf_reads_counters(attr))
			layout.sample_type |= PERF_SAMPLE_PERIOD;
		if (opd_perf_defers_chains(attr))
			layout.sample_max_stack = OPD_PERF_MAX_DEFERRED_FRAMES;
		op_vec_push(&numbers, opd_streams_add(streams, &stream));
	}
	op_for_each (id, &header->ids)
		if (id->event < numbers.count)
			opd_streams_add_id(streams, numbers.items[id->event], id->id);
}
