#include "libpp/format/text_stats.h"

#include <inttypes.h>

#include "libop/base/text.h"
#include "libpp/format/escape.h"
#include "libpp/format/fields.h"
#include "libpp/format/preamble.h"
#include "libpp/query/stats.h"

static void add_heading(struct op_buf *buf, const struct pp_profile *profile,
			const struct pp_stat *stat)
{
	if (stat->kind == PP_STAT_IMAGE) {
		op_buf_puts(buf, "\nSamples without a symbol\n");
	} else if (stat->kind == PP_STAT_NOTE) {
		op_buf_puts(buf, "\nNotes\n");
	} else if (stat->event == OP_NONE) {
		op_buf_puts(buf, "\nAll events\n");
	} else {
		const struct op_event_info *event = &profile->pack->events.items[stat->event];

		op_buf_puts(buf, "\nEvent ");
		op_buf_printable(buf, event->name);
		if (pp_is_wait(event))
			op_buf_printf(buf, ", %s", pp_state_description(pp_state_of(event)));
		op_buf_puts(buf, "\n");
	}
}

/* An image of under 1% goes without its advice if an earlier one in the same state has some. */
static bool repeats_advice(const struct pp_stats *stats, const struct pp_stat *stat)
{
	if (stat->kind != PP_STAT_IMAGE || stat->value >= stat->whole / 100)
		return false;
	for (const struct pp_stat *earlier = stats->list.items; earlier < stat; earlier++)
		if (!strcmp(earlier->name, stat->name))
			return true;
	return false;
}

static void add_stat(struct op_buf *buf, const struct pp_report *report,
		     const struct pp_stats *stats, const struct pp_stat *stat)
{
	if (stat->kind != PP_STAT_NOTE) {
		op_buf_printf(buf, "  %-20s %12" PRIu64 " ", stat->name, stat->value);
		if (stat->whole)
			op_buf_printf(buf, "%6.2f%%",
				      100.0 * (double)stat->value / (double)stat->whole);
		else
			pp_text_repeat(buf, ' ', 7);
	}
	op_buf_puts(buf, "  ");
	if (stat->kind == PP_STAT_IMAGE) {
		op_buf_printable(buf, report->profile->images.items[stat->image].label.full);
		op_buf_puts(buf, "\n");
		if (repeats_advice(stats, stat))
			return;
		op_buf_puts(buf, "      ");
	}
	op_buf_printable(buf, stat->description);
	op_buf_puts(buf, "\n");
}

void pp_text_stats(const struct pp_report *report, FILE *out)
{
	OP_AUTO(pp_stats) *stats = pp_stats_create(report->profile);
	const struct pp_stat *last = NULL;
	OP_AUTO_BUF buf = { 0 };

	if (!report->view.no_header) {
		pp_buf_counted(&buf, report->profile);
		pp_buf_coverage(&buf, report->profile, "Covers");
	}
	op_for_each (stat, &stats->list) {
		if (!last || last->kind != stat->kind || last->event != stat->event)
			add_heading(&buf, report->profile, stat);
		add_stat(&buf, report, stats, stat);
		last = stat;
	}
	pp_buf_flush(&buf, out);
}
