#include "libpp/fleet/cpu_time.h"

#include "libop/base/clock.h"
#include "libop/event/names.h"
#include "libpp/query/waits.h"

void pp_cpu_time_init(struct pp_cpu_time *cpu_time, const struct op_pack *pack)
{
	*cpu_time = (struct pp_cpu_time){ .pack = pack };
	op_for_each (count, &pack->counts) {
		struct pp_event_total *total =
			op_table_row(&cpu_time->totals, samples, { count->window, count->event });

		total->samples += count->samples;
		total->period += count->period;
	}
}

void pp_cpu_time_deinit(struct pp_cpu_time *cpu_time)
{
	op_table_deinit(&cpu_time->totals);
}

/* Under any of OProfile's names, or with perf's modifiers, as in cycles:P. */
static bool is_cycles(const struct op_event_info *info)
{
	OP_AUTO_FREE char *name = op_strndup(info->name, strcspn(info->name, ":"));
	const struct op_event_alias *alias = op_event_alias_find(name);
	const struct op_generic_event *generic =
		op_generic_event_find(alias && alias->meaning ? alias->meaning : name);

	return generic && (generic->traits & OP_TRAIT_CYCLES) &&
	       (!info->unit_mask || (alias && info->unit_mask == alias->unit_mask));
}

/* The nanoseconds for each unit of the event's periods; 0 if it is not time, or has no samples. */
static double ns_per_unit(const struct pp_cpu_time *cpu_time, uint32_t window, uint32_t event)
{
	const struct op_event_info *info = &cpu_time->pack->events.items[event];
	uint32_t row = op_table_find(&cpu_time->totals, samples, { window, event });
	double mhz = strtod(op_pack_fact(cpu_time->pack, OP_FACT_CPU_MHZ) ?: "0", NULL);

	if (row == OP_NONE || pp_is_wait(info))
		return 0;
	if (info->flags & OP_EVENT_CLOCK)
		return 1;
	if (!is_cycles(info))
		return 0;
	if (mhz >= 1)
		return 1000 / mhz;

	/*
	 * Many arm64 machines do not tell their speed. There the rate of sampling gives the time.
	 */
	const struct pp_event_total *total = &cpu_time->totals.items[row];

	if (!info->frequency_hz || !total->period)
		return 0;
	return (double)total->samples * OP_SECOND / info->frequency_hz / (double)total->period;
}

static bool is_outranked(const struct pp_cpu_time *cpu_time, uint32_t window, uint32_t event)
{
	const struct op_event_info *events = cpu_time->pack->events.items, *own = &events[event];

	for (uint32_t id = 0; id < cpu_time->pack->events.count; id++) {
		const struct op_event_info *other = &events[id];
		int order =
			OP_COMPARE(own->flags & OP_EVENT_CLOCK, other->flags & OP_EVENT_CLOCK) ?:
				strcmp(other->name, own->name);

		if (order < 0 && (other->flags & own->flags & (OP_EVENT_KERNEL | OP_EVENT_USER)) &&
		    ns_per_unit(cpu_time, window, id) > 0)
			return true;
	}
	return false;
}

const char *pp_cpu_time_convert(const struct pp_cpu_time *cpu_time, struct op_count *counts,
				size_t count)
{
	double scale = ns_per_unit(cpu_time, counts->window, counts->event);
	const struct op_event_info *event = &cpu_time->pack->events.items[counts->event];
	bool is_clock = event->flags & OP_EVENT_CLOCK;

	/* Pyroscope would file any type with "cpu" in its name, off_cpu too, under process_cpu. */
	if (pp_is_wait(event))
		return pp_is_marked_idle(cpu_time->pack, counts) ?
			       "idle" :
			       pp_state_name(pp_state_of(event));
	if (scale <= 0)
		return NULL;
	if (is_outranked(cpu_time, counts->window, counts->event))
		return is_clock ? "second_clock" : NULL;
	for (size_t i = 0; !is_clock && i < count; i++)
		counts[i].period = (uint64_t)OP_MIN((double)counts[i].period * scale + 0.5, 0x1p63);
	return "cpu";
}
