#include "libpp/export/export.h"

#include <ctype.h>
#include <inttypes.h>

#include "libop/base/text.h"

char *pp_export_escape(const char *raw, bool (*is_syntax)(const char *name, const char *at))
{
	OP_AUTO_FREE char *name = op_printable(*raw ? raw : "[unknown]");
	struct op_buf text = { 0 };

	for (const char *at = name; *at; at++)
		if (is_syntax(name, at))
			op_buf_printf(&text, "\\x%02x", (unsigned char)*at);
		else
			op_vec_push(&text, (uint8_t)*at);
	return op_buf_take_text(&text);
}

char *pp_export_event_name(const struct pp_profile *profile, uint32_t leader)
{
	const struct op_event_info *events = profile->pack->events.items, *event = &events[leader];
	bool masks_differ = false, levels_differ = false;
	struct op_buf name = { 0 };

	op_for_each (column, &profile->columns) {
		const struct op_event_info *other = &events[column->event];

		if (column->event != leader && other->name == event->name)
			*(other->unit_mask != event->unit_mask ? &masks_differ : &levels_differ) =
				true;
	}
	if (!isalpha((unsigned char)*event->name))
		op_buf_puts(&name, "event_");
	for (const char *at = event->name; *at; at++)
		op_vec_push(&name, isalnum((unsigned char)*at) ? (uint8_t)*at : '_');
	if (masks_differ)
		op_buf_printf(&name, "_0x%" PRIx64, event->unit_mask);
	if (levels_differ)
		op_buf_printf(&name, "_%s%s", event->flags & OP_EVENT_USER ? "u" : "",
			      event->flags & OP_EVENT_KERNEL ? "k" : "");
	return op_buf_take_text(&name);
}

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
