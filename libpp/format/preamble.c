#include "libpp/format/preamble.h"

#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libpp/format/quantity.h"
#include "libpp/format/waits.h"
#include "libpp/query/moment.h"
#include "libpp/query/summary.h"

#define MAX_GAPS_LISTED 5
#define MULTIPLEXED_BELOW 99.5 /* percent */

enum axis { EVENT = 1, TGID = 2, TID = 4, CPU = 8 };

void pp_buf_percent(struct op_buf *buf, double percent)
{
	if (percent == 0)
		op_buf_puts(buf, "      0");
	else if (percent <= 0.001)
		op_buf_printf(buf, "%.1e", percent);
	else
		op_buf_printf(buf, percent >= 99.99995 ? "%7.3f" : "%7.4f", percent);
}

OP_PRINTF(2, 3) static void add_line(struct op_buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	OP_AUTO_FREE char *line = op_vasprintf(format, args);

	va_end(args);
	op_buf_printable(buf, line);
	op_buf_puts(buf, "\n");
}

static char *describe_rate(const struct op_event_info *event)
{
	return event->count || !event->frequency_hz ?
		       op_asprintf("count %" PRIu64, event->count) :
		       op_asprintf("frequency %" PRIu32 " Hz", event->frequency_hz);
}

/* All that is said of an event stays on its one line, which scripts count on. */
static void add_event(struct op_buf *buf, const struct op_pack *pack, uint32_t id)
{
	const struct op_event_info *event = &pack->events.items[id];
	uint32_t levels = event->flags & (OP_EVENT_KERNEL | OP_EVENT_USER);
	OP_AUTO_FREE char *rate = describe_rate(event);
	double running = pp_running_percent(pack, id);
	OP_AUTO_BUF about = { 0 };

	op_buf_puts(&about, *event->description ? event->description : event->name);
	if (levels == OP_EVENT_USER || levels == OP_EVENT_KERNEL)
		op_buf_puts(&about,
			    levels == OP_EVENT_USER ? "; user space only" : "; kernel only");
	if (*event->requested)
		op_buf_printf(&about, "; in place of %.*s, which could not be counted",
			      (int)strcspn(event->requested, ":"), event->requested);
	if (running < MULTIPLEXED_BELOW)
		op_buf_printf(&about, "; multiplexed, with a counter %.1f%% of the time", running);
	add_line(buf, "Counted %s events (%s) with a unit mask of 0x%02" PRIx64 " (%s) %s",
		 event->name, op_buf_text(&about), event->unit_mask,
		 *event->unit_mask_description ? event->unit_mask_description : "No unit mask",
		 rate);
}

static void add_states(struct op_buf *buf, const struct pp_profile *profile, uint32_t leader)
{
	const struct op_event_info *event = &profile->pack->events.items[leader];
	struct pp_states states = pp_profile_states(profile, leader);

	op_buf_puts(buf, pp_is_wait(event) ? "Time off the CPU" : "Wall time");
	op_buf_puts(buf, event->flags & PP_EVENT_WITH_IDLE ? ", with idle threads: " : ": ");
	pp_buf_quantity(buf, PP_UNIT_SECONDS, (double)pp_states_total(&states) / 1e9);
	for (enum pp_state state = 0; state < PP_STATE_COUNT; state++) {
		op_buf_puts(buf, states.ns[state] ? ", " : "");
		pp_buf_state_share(buf, &states, state);
	}
	op_buf_puts(buf, "\n");
}

/* The events of the columns that `leader` leads. */
static void add_events(struct op_buf *buf, const struct pp_profile *profile, uint32_t leader)
{
	const struct op_pack *pack = profile->pack;
	uint32_t summed = 0;

	if (pack->events.items[leader].flags & PP_EVENT_SUM) {
		if (!(pack->events.items[leader].flags & PP_EVENT_WITH_IDLE))
			add_event(buf, pack, leader);
		add_states(buf, profile, leader);
		return;
	}
	for (uint32_t id = 0; id < pack->events.count; id++)
		if (profile->event_leaders.items[id] == leader) {
			add_event(buf, pack, id);
			summed++;
		}
	if (summed > 1)
		add_line(buf, "These %" PRIu32 " are summed in one column", summed);
}

void pp_buf_counted(struct op_buf *buf, const struct pp_profile *profile)
{
	const struct op_pack *pack = profile->pack;
	const char *name = op_pack_fact(pack, OP_FACT_CPU_NAME);
	const char *mhz = op_pack_fact(pack, OP_FACT_CPU_MHZ);
	uint32_t last = OP_NONE;

	if (!name || !*name)
		name = op_pack_fact(pack, OP_FACT_ARCH);
	if (mhz && strtod(mhz, NULL) > 0)
		add_line(buf, "CPU: %s, speed %s MHz (estimated)", name ? name : "unknown", mhz);
	else
		add_line(buf, "CPU: %s", name ? name : "unknown");
	for (uint32_t id = 0; !profile->columns.count && id < pack->events.count; id++)
		add_event(buf, pack, id);
	op_for_each (column, &profile->columns) {
		if (column->event != last)
			add_events(buf, profile, column->event);
		last = column->event;
	}
}

static void add_span(struct op_buf *buf, struct op_span span, enum pp_moment_style end_style)
{
	pp_buf_moment(buf, span.start_wall_ns, PP_MOMENT_LOCAL);
	op_buf_puts(buf, " to ");
	pp_buf_moment(buf, span.end_wall_ns, end_style);
	op_buf_puts(buf, " (");
	pp_buf_duration(buf, span.end_wall_ns - span.start_wall_ns);
	op_buf_puts(buf, ")\n");
}

void pp_buf_covered_span(struct op_buf *buf, const struct pp_profile *profile, const char *lead)
{
	if (!profile->pack->coverage.count)
		return;
	op_buf_printf(buf, "%s ", lead);
	add_span(buf, pp_coverage_of(profile->pack).span, PP_MOMENT_ZONED);
}

void pp_buf_coverage(struct op_buf *buf, const struct pp_profile *profile, const char *lead)
{
	const struct op_pack *pack = profile->pack;
	uint64_t unlisted_ns = 0;

	pp_buf_covered_span(buf, profile, lead);
	for (size_t i = 1; i < pack->coverage.count; i++) {
		struct op_span gap = { pack->coverage.items[i - 1].end_wall_ns,
				       pack->coverage.items[i].start_wall_ns };

		if (i > MAX_GAPS_LISTED) {
			unlisted_ns += gap.end_wall_ns - gap.start_wall_ns;
			continue;
		}
		op_buf_puts(buf, "Sampling was off from ");
		add_span(buf, gap, PP_MOMENT_LOCAL);
	}
	if (unlisted_ns) {
		op_buf_printf(buf, "Sampling was off %zu more times, for ",
			      pack->coverage.count - 1 - MAX_GAPS_LISTED);
		pp_buf_duration(buf, unlisted_ns);
		op_buf_puts(buf, " in all; opreport --timeline shows when\n");
	}
}

/* Whether a span was asked for, or the profile has gaps or is long. */
static bool coverage_is_notable(const struct pp_profile *profile)
{
	return profile->asked.start_wall_ns || profile->asked.end_wall_ns ||
	       profile->pack->coverage.count > 1 || pp_coverage_of(profile->pack).on_ns > OP_HOUR;
}

static unsigned find_axes(const struct pp_profile *profile)
{
	const struct pp_column *first = profile->columns.items;
	unsigned axes = 0;

	op_for_each (column, &profile->columns)
		axes |= (column->event != first->event ? EVENT : 0U) |
			(column->tgid != first->tgid ? TGID : 0U) |
			(column->tid != first->tid ? TID : 0U) |
			(column->cpu != first->cpu ? CPU : 0U);
	return axes & TID ? axes & ~(unsigned)TGID : axes;
}

static void add_id(struct op_buf *buf, const char *lead, int32_t id)
{
	op_buf_puts(buf, lead);
	if (id == OP_NOT_SEPARATED)
		op_buf_puts(buf, "all");
	else
		op_buf_printf(buf, "%" PRId32, id);
}

static void add_column(struct op_buf *buf, const struct pp_profile *profile,
		       const struct pp_column *column, unsigned axes)
{
	OP_AUTO_BUF line = { 0 };

	if (axes & (TID | TGID)) {
		add_id(&line,
		       axes & TID ? "Processes with a thread ID of " :
				    "Processes with a thread group ID of ",
		       axes & TID ? column->tid : column->tgid);
		if (*column->comm && column->tgid != OP_NOT_SEPARATED)
			op_buf_printf(&line, " (%s)", column->comm);
	}
	if (axes & CPU)
		add_id(&line, line.count ? " on CPU " : "Samples on CPU ", column->cpu);
	if (axes & EVENT)
		op_buf_printf(&line, ", counting %s",
			      profile->pack->events.items[column->event].name);
	add_line(buf, "%s", op_buf_text(&line));
}

static void add_side_total(struct op_buf *buf, const struct pp_scale *scale,
			   const struct pp_side_scale *side, double value)
{
	pp_buf_quantity(buf, scale->unit, value);
	if (side->runs.count > 1)
		op_buf_printf(buf, " (mean of %zu runs)", side->runs.count);
}

static void add_totals(struct op_buf *buf, const struct pp_pairing *pairing, uint32_t column)
{
	const struct pp_profile *profile = pairing->new;
	const struct pp_scale *scale = &pairing->scales[column];
	struct pp_change total = pairing->totals[column];

	op_buf_puts(buf, "Total ");
	op_buf_printable(buf,
			 profile->pack->events.items[profile->columns.items[column].event].name);
	op_buf_puts(buf, ": old ");
	add_side_total(buf, scale, &scale->old, total.old);
	op_buf_puts(buf, ", new ");
	add_side_total(buf, scale, &scale->now, total.now);
	op_buf_puts(buf, ", ");
	pp_buf_growth(buf, total);
	op_buf_puts(buf, total.sigmas > PP_TOTAL_SIGMAS ? "*\n" : "\n");
}

void pp_buf_preamble(struct op_buf *buf, const struct pp_profile *profile,
		     const struct pp_pairing *pairing)
{
	unsigned axes = find_axes(profile);

	pp_buf_counted(buf, profile);
	if (pairing && (coverage_is_notable(pairing->old) || coverage_is_notable(profile))) {
		pp_buf_coverage(buf, pairing->old, "The old side covers");
		pp_buf_coverage(buf, profile, "The new side covers");
	} else if (coverage_is_notable(profile)) {
		pp_buf_coverage(buf, profile, "Covers");
	}
	for (uint32_t id = 0; pairing && id < profile->columns.count; id++)
		if (pairing->new_identity.columns.items[id] != OP_NONE &&
		    !pairing->scales[id].is_of_shares)
			add_totals(buf, pairing, id);
	if (axes & ~(unsigned)EVENT)
		op_for_each (column, &profile->columns)
			add_column(buf, profile, column, axes);
}

static bool shares_name(const struct pp_profile *profile, const struct op_event_info *event)
{
	op_for_each (column, &profile->columns) {
		const struct op_event_info *other = &profile->pack->events.items[column->event];

		if (other->name == event->name && other->unit_mask != event->unit_mask)
			return true;
	}
	return false;
}

char *pp_column_title(const struct pp_profile *profile, uint32_t id)
{
	const struct pp_column *column = &profile->columns.items[id];
	const struct op_event_info *event = &profile->pack->events.items[column->event];
	unsigned axes = find_axes(profile);
	OP_AUTO_BUF title = { 0 };

	if (axes & (TID | TGID))
		add_id(&title,
		       axes & TID ? " tid:" : " tgid:", axes & TID ? column->tid : column->tgid);
	if (axes & CPU)
		add_id(&title, " cpu:", column->cpu);
	if (shares_name(profile, event))
		op_buf_printf(&title, " unitmask:%" PRIu64, event->unit_mask);
	else if (title.count && (axes & EVENT))
		op_buf_printf(&title, " %s", event->name);
	else if (!title.count)
		op_buf_printf(&title, " %s:%" PRIu64 "%s", event->name,
			      event->count ? event->count : event->frequency_hz,
			      event->count ? "" : "Hz");
	return op_printable(op_buf_text(&title) + 1);
}
