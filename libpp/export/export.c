#include "libpp/export/export.h"

uint32_t pp_export_only_event(const struct pp_export *export)
{
	const struct pp_profile *profile = export->profile;
	uint32_t first = profile->columns.items[0].event;
	uint32_t last = profile->columns.items[profile->columns.count - 1].event;
	const struct op_event_info *events = profile->pack->events.items;

	if (first != last)
		op_notify(
			export->options->names.notifier, OP_WARNING,
			"this format holds one event, so only %s is written; choose another with event:%s or unit-mask:",
			events[first].name, events[last].name);
	return first;
}
