#include "libpp/page/account.h"

#include <ctype.h>
#include <math.h>
#include <time.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libop/store/command.h"
#include "libpp/format/preamble.h"
#include "libpp/format/waits.h"
#include "libpp/query/stats.h"
#include "libpp/query/summary.h"

static const char *time_of(const struct op_event_info *event)
{
	if (!(event->flags & PP_EVENT_SUM))
		return pp_is_cpu_clock(event) ? "cpu" : "";
	return event->flags & PP_EVENT_WITH_IDLE ? "idle" : pp_is_wait(event) ? "waits" : "wall";
}

static void add_series(struct op_buf *buf, const struct pp_profile *profile,
		       const struct pp_flame_series *series)
{
	const struct op_pack *pack = profile->pack;
	const struct op_event_info *event =
		series->event == OP_NONE ? NULL : &pack->events.items[series->event];
	uint64_t lost = 0, due = 0;

	for (uint32_t id = 0; event && id < pack->events.count; id++) {
		bool is_part = event->flags & PP_EVENT_SUM ?
				       pack->events.items[id].flags & OP_EVENT_CLOCK :
				       profile->event_leaders.items[id] == series->event;

		if (is_part) {
			struct pp_losses losses = pp_losses_of(pack, id);

			lost += losses.lost;
			due += losses.due;
		}
	}
	op_json_begin_object(buf, NULL);
	pp_page_text(buf, "event", event ? event->name : NULL);
	pp_page_text(buf, "requested", event ? event->requested : NULL);
	op_json_uint(buf, "unitMask", event ? event->unit_mask : 0);
	op_json_bool(buf, "isClock", event && (event->flags & OP_EVENT_CLOCK));
	op_json_string(buf, "time", event ? time_of(event) : "");
	op_json_uint(buf, "samples", series->amount.samples);
	op_json_uint(buf, "period", series->amount.period);
	op_json_uint(buf, "usualPeriod", pp_page_usual_period(series));
	op_json_uint(buf, "lost", lost);
	op_json_uint(buf, "due", due);
	op_json_uint(buf, "unnamed", series->unnamed);
	op_json_uint(buf, "truncated", series->truncated);
	op_json_uint(buf, "folded", series->folded);
	op_json_end_object(buf);
}

static void add_factor(struct op_buf *buf, const char *key, double factor)
{
	op_json_number(buf, key, "%.17g", isfinite(factor) ? factor : 0);
}

static void add_side_scale(struct op_buf *buf, const char *key, const struct pp_side_scale *side)
{
	op_json_begin_object(buf, key);
	add_factor(buf, "scale", side->scale);
	op_json_begin_array(buf, "runs");
	op_for_each (run, &side->runs) {
		op_json_begin_object(buf, NULL);
		op_json_uint(buf, "run", run->run);
		add_factor(buf, "scale", run->scale);
		op_json_end_object(buf);
	}
	op_json_end_array(buf);
	op_json_end_object(buf);
}

static void add_scale(struct op_buf *buf, const char *key, const struct pp_scale *scale)
{
	op_json_begin_object(buf, key);
	pp_page_text(buf, "unit", pp_unit_name(scale->unit));
	op_json_bool(buf, "isOfShares", scale->is_of_shares);
	op_json_bool(buf, "isExact", scale->is_exact);
	add_side_scale(buf, "old", &scale->old);
	add_side_scale(buf, "now", &scale->now);
	op_json_end_object(buf);
}

/* For each event, the scale of the difference, and one in rates for when a span is chosen. */
static void add_scales(struct op_buf *buf, const struct pp_pairing *pairing)
{
	op_json_begin_array(buf, "scales");
	for (uint32_t column = 0; pairing && column < pairing->new->columns.count; column++) {
		OP_CLEANUP(pp_scale_deinit) struct pp_scale rate = { 0 };

		for (uint32_t old = 0; old < pairing->old->columns.count; old++)
			if (pairing->old_identity.columns.items[old] == column)
				pp_scale_init(&rate, pairing->old, old, pairing->new, column, true);
		op_json_begin_object(buf, NULL);
		add_scale(buf, "whole", &pairing->scales[column]);
		add_scale(buf, "rate", &rate);
		op_json_end_object(buf);
	}
	op_json_end_array(buf);
}

static void add_stat(struct op_buf *buf, const struct pp_profile *profile,
		     const struct pp_stat *stat)
{
	const struct op_event_info *event =
		stat->event == OP_NONE ? NULL : &profile->pack->events.items[stat->event];

	op_json_begin_object(buf, NULL);
	pp_page_text(buf, "heading",
		     stat->kind == PP_STAT_IMAGE ? "Samples without a symbol" :
		     stat->kind == PP_STAT_NOTE	 ? "Notes" :
		     !event			 ? "All events" :
		     pp_is_wait(event)		 ? pp_state_description(pp_state_of(event)) :
						   event->name);
	pp_page_text(buf, "name",
		     stat->kind == PP_STAT_IMAGE ? profile->images.items[stat->image].label.full :
						   stat->name);
	op_json_bool(buf, "isImage", stat->kind == PP_STAT_IMAGE);
	pp_page_text(buf, "description", stat->description);
	op_json_uint(buf, "value", stat->value);
	op_json_uint(buf, "whole", stat->whole);
	op_json_end_object(buf);
}

static void add_side(struct op_buf *buf, const struct pp_profile *profile)
{
	OP_AUTO(pp_stats) *stats = pp_stats_create(profile);
	OP_AUTO_BUF preamble = { 0 };

	pp_buf_counted(&preamble, profile);
	pp_buf_coverage(&preamble, profile, "Covers");

	char *rest = op_buf_text(&preamble);

	op_json_begin_object(buf, NULL);
	op_json_begin_array(buf, "preamble");
	for (char *line; (line = op_next_line(&rest));)
		pp_page_text(buf, NULL, line);
	op_json_end_array(buf);
	op_json_begin_array(buf, "stats");
	op_for_each (stat, &stats->list)
		add_stat(buf, profile, stat);
	op_json_end_array(buf);

	OP_AUTO_FREE char *command = op_pack_command(profile->pack);

	OP_AUTO_BUF idle = { 0 };

	pp_page_text(buf, "command", command);
	if (profile->waits.hides_idle)
		pp_buf_idle_time(&idle, profile);
	pp_page_text(buf, "idle", op_buf_text(&idle));
	op_json_end_object(buf);
}

/* So that the page shows the times that the text reports do, wherever it is opened. */
static long zone_offset_seconds(const struct pp_page *page)
{
	time_t start = (time_t)(page->slots->spans.items[0].start_wall_ns / OP_SECOND);
	struct tm local;

	return localtime_r(&start, &local) ? local.tm_gmtoff : 0;
}

void pp_page_account(struct op_buf *buf, const struct pp_page *page)
{
	const struct pp_report *report = page->report;
	const struct pp_flame *flame = page->flame;
	OP_AUTO_FREE char *grouping = op_strdup(pp_grouping_noun(report->profile->grouping));

	pp_page_text(buf, "title", report->view.title);
	*grouping = (char)toupper(*grouping);
	pp_page_text(buf, "grouping", grouping);
	op_json_bool(buf, "hasStacks",
		     report->profile->has_stacks ||
			     (report->pairing && report->pairing->old->has_stacks));
	op_json_bool(buf, "startsInWall", report->options->time == PP_TIME_WALL);
	op_json_bool(buf, "isFleet", report->profile->is_remote);
	op_json_bool(buf, "hasArcs", report->profile->pack->arcs.count > 0);
	op_json_bool(buf, "inverted", report->view.table.shape == PP_SHAPE_CALLERS_TREE);
	op_json_uint(buf, "droppedNames", flame->dropped_names);
	op_json_number(buf, "foldedBelow", "%.3g", flame->folded_below);
	op_json_int(buf, "zoneOffset", zone_offset_seconds(page));
	op_json_begin_array(buf, "series");
	for (size_t i = 0; i < flame->series.count; i++)
		add_series(buf, report->pairing && i % 2 ? report->pairing->old : report->profile,
			   &flame->series.items[i]);
	op_json_end_array(buf);
	add_scales(buf, report->pairing);
	op_json_begin_array(buf, "sides");
	add_side(buf, report->profile);
	if (report->pairing)
		add_side(buf, report->pairing->old);
	op_json_end_array(buf);
}
