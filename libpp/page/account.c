/* What a page's header says: what was counted, and what was lost, unnamed or folded. */
#include <inttypes.h>
#include <time.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libop/store/command.h"
#include "libpp/format/preamble.h"
#include "libpp/page/data.h"
#include "libpp/query/stats.h"
#include "libpp/query/summary.h"

static void add_text(struct op_buf *buf, const char *key, const char *text)
{
	op_buf_printf(buf, "\"%s\":", key);
	pp_page_text(buf, text);
	op_buf_puts(buf, ",");
}

static void add_number(struct op_buf *buf, const char *key, uint64_t value)
{
	op_buf_printf(buf, "\"%s\":%" PRIu64 ",", key, value);
}

static void add_flag(struct op_buf *buf, const char *key, bool value)
{
	op_buf_printf(buf, "\"%s\":%s,", key, value ? "true" : "false");
}

static void add_series(struct op_buf *buf, const struct pp_profile *profile,
		       const struct pp_flame_series *series)
{
	const struct op_pack *pack = profile->pack;
	const struct op_event_info *event =
		series->event == OP_NONE ? NULL : &pack->events.items[series->event];
	uint64_t lost = 0, due = 0;

	for (uint32_t id = 0; event && id < pack->events.count; id++) {
		if (profile->event_leaders.items[id] == series->event) {
			struct pp_losses losses = pp_losses_of(pack, id);

			lost += losses.lost;
			due += losses.due;
		}
	}
	op_buf_puts(buf, "{");
	add_text(buf, "event", event ? event->name : NULL);
	add_text(buf, "requested", event ? event->requested : NULL);
	add_number(buf, "unitMask", event ? event->unit_mask : 0);
	add_flag(buf, "isClock", event && (event->flags & OP_EVENT_CLOCK));
	add_number(buf, "samples", series->amount.samples);
	add_number(buf, "period", series->amount.period);
	add_number(buf, "usualPeriod", pp_page_usual_period(series));
	add_number(buf, "lost", lost);
	add_number(buf, "due", due);
	add_number(buf, "unnamed", series->unnamed);
	add_number(buf, "truncated", series->truncated);
	add_number(buf, "folded", series->folded);
	pp_page_close(buf, '}');
}

static void add_stat(struct op_buf *buf, const struct pp_profile *profile,
		     const struct pp_stat *stat)
{
	op_buf_puts(buf, "{");
	add_text(buf, "heading",
		 stat->kind == PP_STAT_IMAGE ? "Samples without a symbol" :
		 stat->kind == PP_STAT_NOTE  ? "Notes" :
		 stat->event == OP_NONE	     ? "All events" :
					       profile->pack->events.items[stat->event].name);
	add_text(buf, "name",
		 stat->kind == PP_STAT_IMAGE ? profile->images.items[stat->image].label.full :
					       stat->name);
	add_text(buf, "description", stat->description);
	add_number(buf, "value", stat->value);
	add_number(buf, "whole", stat->whole);
	pp_page_close(buf, '}');
}

static void add_side(struct op_buf *buf, const struct pp_profile *profile)
{
	OP_AUTO(pp_stats) *stats = pp_stats_create(profile);
	OP_AUTO_BUF preamble = { 0 };

	pp_buf_counted(&preamble, profile);
	pp_buf_coverage(&preamble, profile, "Covers");

	char *rest = op_buf_text(&preamble);

	op_buf_puts(buf, "{\"preamble\":[");
	for (char *line; (line = op_next_line(&rest));) {
		pp_page_text(buf, line);
		op_buf_puts(buf, ",");
	}
	pp_page_close(buf, ']');
	op_buf_puts(buf, "\"stats\":[");
	op_for_each (stat, &stats->list)
		add_stat(buf, profile, stat);
	pp_page_close(buf, ']');

	OP_AUTO_FREE char *command = op_pack_command(profile->pack);

	add_text(buf, "command", command);
	pp_page_close(buf, '}');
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
	enum pp_grouping grouping = report->profile->grouping;

	add_text(buf, "title", report->view.title);
	add_text(buf, "grouping",
		 grouping == PP_BY_CGROUP ? "Cgroup" :
		 grouping == PP_BY_THREAD ? "Thread" :
					    "Application");
	add_flag(buf, "hasStacks",
		 report->profile->has_stacks ||
			 (report->pairing && report->pairing->old->has_stacks));
	add_flag(buf, "isFleet", report->profile->is_remote);
	add_flag(buf, "hasArcs", report->profile->pack->arcs.count > 0);
	add_flag(buf, "inverted", report->view.table.shape == PP_SHAPE_CALLERS_TREE);
	add_number(buf, "droppedNames", flame->dropped_names);
	op_buf_printf(buf, "\"foldedBelow\":%.3g,\"zoneOffset\":%ld,\"series\":[",
		      flame->folded_below, zone_offset_seconds(page));
	for (size_t i = 0; i < flame->series.count; i++)
		add_series(buf, report->pairing && i % 2 ? report->pairing->old : report->profile,
			   &flame->series.items[i]);
	pp_page_close(buf, ']');
	op_buf_puts(buf, "\"sides\":[");
	add_side(buf, report->profile);
	if (report->pairing)
		add_side(buf, report->pairing->old);
	pp_page_close(buf, ']');
}
