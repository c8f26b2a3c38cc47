#include "libpp/format/text_timeline.h"

#include <inttypes.h>
#include <math.h>

#include "libop/base/text.h"
#include "libpp/format/escape.h"
#include "libpp/format/fields.h"
#include "libpp/format/preamble.h"
#include "libpp/query/moment.h"
#include "libpp/query/timeline.h"

#define BAR_WIDTH 20
#define TOP_COUNT 3
/* By enum pp_state. The letters are those of ps. */
#define BAR_MARKS "#.DR"

static bool is_clock(const struct pp_profile *profile, uint32_t event)
{
	return profile->pack->events.items[event].flags & OP_EVENT_CLOCK;
}

static void add_header(struct op_buf *buf, const struct pp_profile *profile, uint32_t event)
{
	static const char *const tops[] = { [PP_BY_RECORDING] = "applications",
					    [PP_BY_APPLICATION] = "applications",
					    [PP_BY_IMAGE] = "images",
					    [PP_BY_CGROUP] = "cgroups",
					    [PP_BY_THREAD] = "threads",
					    [PP_BY_PROCESS] = "processes",
					    [PP_BY_HOST] = "hosts" };

	if (profile->columns.count > 1) {
		op_buf_puts(buf, "\nEvent ");
		op_buf_printable(buf, profile->pack->events.items[event].name);
		op_buf_puts(buf, "\n");
	}
	for (enum pp_state state = 0; profile->waits.are_shown && state < PP_STATE_COUNT; state++)
		op_buf_printf(buf, "%s%c %s%s", state ? ", " : "In the bars: ", BAR_MARKS[state],
			      pp_state_description(state), state + 1 < PP_STATE_COUNT ? "" : "\n");
	op_buf_printf(buf, "%-19s %7s %9s %8s  %-*s  top %s\n", "from", "for", "samples",
		      pp_is_cpu_clock(&profile->pack->events.items[event]) ? "CPUs" :
		      is_clock(profile, event)				   ? "threads" :
									     "events/s",
		      BAR_WIDTH, "load", tops[profile->grouping]);
}

/* A sliver at either end can have any rate, so it does not set the scale unless all are such. */
static double find_peak(const struct pp_timeline *timeline, uint32_t event)
{
	uint64_t longest_ns = 0;
	double peak = 0;

	op_for_each (interval, &timeline->intervals)
		if (interval->event == event && interval->part_count)
			longest_ns = OP_MAX(longest_ns, interval->on_ns);
	op_for_each (interval, &timeline->intervals)
		if (interval->event == event && interval->on_ns >= longest_ns / 100)
			peak = fmax(peak, pp_interval_rate(interval, interval->amount));
	return peak;
}

/* It is the running sum that is rounded, so that the parts fill the bar. */
static void add_bar(struct op_buf *buf, const struct pp_states *states, size_t length)
{
	double scale = (double)length / (double)OP_MAX(pp_states_total(states), 1);
	uint64_t sum = 0;
	size_t drawn = 0;

	for (enum pp_state state = 0; state < PP_STATE_COUNT; state++) {
		sum += states->ns[state];

		size_t end = (size_t)lround(scale * (double)sum);

		pp_text_repeat(buf, BAR_MARKS[state], end - drawn);
		drawn = end;
	}
	pp_text_repeat(buf, ' ', BAR_WIDTH - drawn);
}

static void add_load(struct op_buf *buf, const struct pp_report *report,
		     const struct pp_interval *interval, double peak)
{
	double rate = pp_interval_rate(interval, interval->amount), scaled = rate;
	size_t bar = peak > 0 ? (size_t)lround(BAR_WIDTH * fmin(rate / peak, 1)) : 0;
	const char *prefix = " kMGT";

	while (scaled >= 1000 && prefix[1]) {
		scaled /= 1000;
		prefix++;
	}
	if (is_clock(report->profile, interval->event))
		op_buf_printf(buf, " %8.2f", rate / 1e9);
	else if (*prefix == ' ')
		op_buf_printf(buf, " %8.1f", scaled);
	else
		op_buf_printf(buf, " %7.1f%c", scaled, *prefix);
	if (!interval->part_count)
		return;
	op_buf_puts(buf, "  ");
	add_bar(buf, &interval->states, bar);
}

static void add_tops(struct op_buf *buf, const struct pp_report *report,
		     const struct pp_timeline *timeline, const struct pp_interval *interval)
{
	for (uint32_t i = 0; i < OP_MIN(interval->part_count, TOP_COUNT); i++) {
		const struct pp_interval_part *part =
			&timeline->parts.items[interval->first_part + i];
		double percent = pp_percent(part->amount, interval->amount);

		if (i && percent < fmax(report->view.table.threshold, 0.5))
			break;
		op_buf_puts(buf, i ? ", " : "  ");
		op_buf_printable(buf,
				 pp_text_label(&report->view,
					       report->profile->groups.items[part->group].label));
		op_buf_printf(buf, " %.0f%%", percent);
	}
}

void pp_text_timeline(const struct pp_report *report, FILE *out)
{
	OP_AUTO(pp_timeline) *timeline =
		pp_timeline_create(report->profile, report->view.interval_ns);
	OP_AUTO_BUF buf = { 0 };
	uint32_t event = OP_NONE;
	double peak = 0;

	if (!report->view.no_header) {
		pp_buf_counted(&buf, report->profile);
		pp_buf_covered_span(&buf, report->profile, "Covers");
	}
	op_for_each (interval, &timeline->intervals) {
		OP_AUTO_BUF length = { 0 };

		if (interval->event != event) {
			event = interval->event;
			peak = find_peak(timeline, event);
			if (!report->view.no_header)
				add_header(&buf, report->profile, event);
		}
		pp_buf_moment(&buf, interval->span.start_wall_ns, PP_MOMENT_LOCAL);
		pp_buf_duration(&length, interval->on_ns ? interval->on_ns :
							   interval->span.end_wall_ns -
								   interval->span.start_wall_ns);
		op_buf_printf(&buf, " %7s ", op_buf_text(&length));
		if (interval->unwritten && !interval->part_count) {
			op_buf_printf(&buf, "%9s %8s", "-", "-");
		} else if (interval->on_ns || interval->part_count) {
			op_buf_printf(&buf, "%9" PRIu64, interval->amount.samples);
			add_load(&buf, report, interval, peak);
			add_tops(&buf, report, timeline, interval);
		} else {
			op_buf_printf(&buf, "%9s %8s  sampling was off", "-", "-");
		}
		if (interval->unwritten)
			op_buf_printf(&buf, "  [%" PRIu64 " samples could not be written to disk]",
				      interval->unwritten);
		op_buf_puts(&buf, "\n");
		pp_buf_flush(&buf, out);
	}
}
