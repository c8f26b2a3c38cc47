#include "libpp/format/terminal/headline.h"

#include <math.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/store/command.h"
#include "libpp/format/escape.h"
#include "libpp/format/quantity.h"
#include "libpp/format/terminal/shorten.h"
#include "libpp/format/waits.h"
#include "libpp/query/moment.h"
#include "libpp/query/summary.h"

/* Percentages from which a shortfall is pointed out. */
#define NOTABLE_LOSS 0.1
#define NOTABLE_GAP 5
#define MULTIPLEXED_BELOW 99.5

/* Lines of phrases, which wrap between phrases. */
struct flow {
	const struct pp_screen *screen;
	struct op_buf done;
	struct op_buf phrase; /* raw bytes */
	size_t used; /* cells of the last line */
	size_t indent; /* of the lines that are wrapped */
};

static void end_line(struct flow *flow)
{
	op_buf_puts(&flow->done, "\n");
	flow->used = 0;
}

static void end_phrase(struct flow *flow, enum pp_ink ink)
{
	const char *joint = flow->screen->is_utf8 ? " · " : " | ";
	size_t width = OP_MAX(flow->screen->width, 2 * flow->indent + 1);
	OP_AUTO_FREE char *safe = op_printable(op_buf_text(&flow->phrase));
	OP_AUTO_BUF fitted = { 0 };

	pp_buf_short_label(&fitted, flow->screen, safe, width - flow->indent);
	size_t cells = pp_cells(op_buf_text(&fitted));

	if (flow->used > flow->indent && flow->used + pp_cells(joint) + cells > width)
		end_line(flow);
	if (flow->used > flow->indent) {
		pp_buf_inked(&flow->done, flow->screen, PP_INK_DIM, joint);
		flow->used += pp_cells(joint);
	}
	for (; flow->used < flow->indent; flow->used++)
		op_buf_puts(&flow->done, " ");
	pp_buf_inked(&flow->done, flow->screen, ink, op_buf_text(&fitted));
	flow->used += cells;
	flow->phrase.count = 0;
}

static void add_subject(struct flow *flow, const struct pp_profile *profile)
{
	OP_AUTO_FREE char *command = op_pack_command(profile->pack);
	const char *host = profile->is_remote ? NULL : op_pack_fact(profile->pack, OP_FACT_HOST);
	OP_AUTO_TABLE(uint32_t) applications = { 0 };

	op_for_each (count, &profile->pack->counts)
		op_set_id(&applications, profile->contexts.items[count->context].application);
	if (command && *command)
		op_buf_puts(&flow->phrase, command);
	else if (applications.count == 1)
		op_buf_puts(&flow->phrase,
			    profile->groups.items[applications.items[0]].label.brief);
	else
		op_buf_printf(&flow->phrase, "%u programs%s%s", applications.count,
			      host ? " on " : "", host ?: "");
	end_phrase(flow, PP_INK_BOLD);
}

static void add_time(struct flow *flow, const struct pp_profile *profile)
{
	struct pp_coverage coverage = pp_coverage_of(profile->pack);
	uint64_t length_ns = coverage.span.end_wall_ns - coverage.span.start_wall_ns;
	size_t runs = profile->runs.count;

	if (!coverage.on_ns)
		return;
	if (runs > 1)
		op_buf_printf(&flow->phrase, "%zu runs from ", runs);
	pp_buf_moment(&flow->phrase, coverage.span.start_wall_ns, PP_MOMENT_LOCAL);
	if (runs == 1) {
		op_buf_puts(&flow->phrase, ", for ");
		pp_buf_duration(&flow->phrase, coverage.on_ns);
	}
	if (runs == 1 && length_ns - coverage.on_ns > length_ns / 100) {
		op_buf_puts(&flow->phrase, " out of ");
		pp_buf_duration(&flow->phrase, length_ns);
	}
	end_phrase(flow, PP_INK_DIM);
}

/* What is counted, in the words that follow an amount. */
static void add_noun(struct flow *flow, const struct op_event_info *event, enum pp_unit unit)
{
	if (pp_is_wait(event))
		op_buf_puts(&flow->phrase, " off the CPU");
	else if (unit == PP_UNIT_SECONDS)
		op_buf_puts(&flow->phrase,
			    pp_is_cpu_clock(event) ? " of CPU time" : " of wall time");
	else if (unit < PP_UNIT_CPUS)
		op_buf_printf(&flow->phrase, " %s", event->name);
}

static void add_caveats(struct flow *flow, const struct pp_profile *profile, uint32_t column)
{
	const struct op_event_info *event = pp_profile_event(profile, column);
	uint32_t levels = event->flags & (OP_EVENT_KERNEL | OP_EVENT_USER);
	double running = pp_running_percent(profile->pack, profile->columns.items[column].event);

	if (levels == OP_EVENT_USER || levels == OP_EVENT_KERNEL) {
		op_buf_puts(&flow->phrase,
			    levels == OP_EVENT_USER ? "user space only" : "kernel only");
		end_phrase(flow, PP_INK_YELLOW);
	}
	if (*event->requested) {
		op_buf_printf(&flow->phrase, "in place of %.*s",
			      (int)strcspn(event->requested, ":"), event->requested);
		end_phrase(flow, PP_INK_YELLOW);
	}
	if (running < MULTIPLEXED_BELOW) {
		op_buf_printf(&flow->phrase, "scaled up from %.0f%% of the time", running);
		end_phrase(flow, PP_INK_YELLOW);
	}
}

static void add_samples(struct flow *flow, const struct pp_profile *profile, uint32_t column)
{
	uint64_t samples = profile->columns.items[column].total.samples;

	pp_buf_grouped(&flow->phrase, samples);
	op_buf_puts(&flow->phrase, samples == 1 ? " sample" : " samples");
	end_phrase(flow, PP_INK_PLAIN);
	add_caveats(flow, profile, column);
}

static bool add_shortfall(struct flow *flow, const char *what, double percent, double notable)
{
	if (isnan(percent))
		return false;
	if (percent > 0 && percent < 0.05)
		op_buf_printf(&flow->phrase, "<0.1%% %s", what);
	else
		op_buf_printf(&flow->phrase, "%.*f%% %s", percent > 0, percent, what);
	end_phrase(flow, percent > notable ? PP_INK_YELLOW : PP_INK_PLAIN);
	return percent > notable;
}

static double unnamed_percent(const struct pp_profile *profile)
{
	double unnamed = 0, all = 0;

	if (!profile->names)
		return NAN;
	op_for_each (count, &profile->pack->counts) {
		uint32_t function =
			profile->names->places.items[pp_profile_own_location(profile, count)]
				.function;

		all += (double)count->samples;
		if (profile->names->functions.items[function].kind >= PP_FUNCTION_BY_ADDRESS)
			unnamed += (double)count->samples;
	}
	return 100 * unnamed / all;
}

/* Of the stacks that were loaded or, for a flat report, of all that the account knows of. */
static double cut_percent(const struct pp_profile *profile)
{
	const struct op_pack *pack = profile->pack;
	OP_AUTO_TRAIL trail = { 0 };
	double cut = 0, all = 0;

	op_for_each (count, &pack->counts) {
		op_trail_move(&trail, &pack->stacks, count->callers);

		uint32_t root = trail.top;

		all += root != OP_STACK_UNRECORDED ? (double)count->samples : 0;
		cut += root == OP_STACK_CUT ? (double)count->samples : 0;
	}
	op_for_each (tally, &pack->account)
		if (!profile->has_stacks && op_counter_class(tally->counter) == OP_CLASS_STACK) {
			all += (double)tally->value;
			cut += tally->counter != OP_STACK_WHOLE ? (double)tally->value : 0;
		}
	return all > 0 ? 100 * cut / all : NAN;
}

static void add_shortfalls(struct flow *flow, const struct pp_profile *profile)
{
	bool is_notable = add_shortfall(flow, "lost", pp_losses_of(profile->pack, OP_NONE).percent,
					NOTABLE_LOSS);

	is_notable |= add_shortfall(flow, "unnamed", unnamed_percent(profile), NOTABLE_GAP);
	is_notable |= add_shortfall(flow, "cut", cut_percent(profile), NOTABLE_GAP);
	if (is_notable) {
		op_buf_puts(&flow->phrase, "see opreport --stats");
		end_phrase(flow, PP_INK_YELLOW);
	}
	end_line(flow);
}

/* Other events do not say how much CPU time there was, but the recorder may have measured it. */
static void add_measured_time(struct flow *flow, const struct pp_profile *profile)
{
	uint64_t cpu_ns = op_pack_total(profile->pack, OP_NONE, OP_TIME_CPU_NS);

	for (uint32_t id = 0; id < profile->columns.count; id++)
		if ((pp_profile_event(profile, id)->flags & (OP_EVENT_CLOCK | OP_EVENT_WAIT)) ==
		    OP_EVENT_CLOCK)
			return;
	if (!cpu_ns || profile->waits.are_shown)
		return;
	pp_buf_quantity(&flow->phrase, PP_UNIT_SECONDS, (double)cpu_ns / 1e9);
	op_buf_puts(&flow->phrase, " of CPU time in all");
	end_phrase(flow, PP_INK_PLAIN);
}

static void add_states(struct flow *flow, const struct pp_profile *profile)
{
	op_for_each (column, &profile->columns) {
		if (!(profile->pack->events.items[column->event].flags & PP_EVENT_SUM))
			continue;

		struct pp_states states = pp_profile_states(profile, column->event);

		for (enum pp_state state = 0; state < PP_STATE_COUNT; state++)
			if (pp_buf_state_share(&flow->phrase, &states, state))
				end_phrase(flow, PP_INK_PLAIN);
		end_line(flow);
	}
}

static void add_profile(struct flow *flow, const struct pp_profile *profile)
{
	add_subject(flow, profile);
	add_time(flow, profile);
	add_measured_time(flow, profile);
	for (uint32_t id = 0; id < profile->columns.count; id++) {
		enum pp_unit unit = pp_column_unit(profile, id);

		end_line(flow);
		pp_buf_quantity(&flow->phrase, unit,
				pp_column_scale(profile, id) *
					(double)profile->columns.items[id].total.period);
		add_noun(flow, pp_profile_event(profile, id), unit);
		end_phrase(flow, PP_INK_BOLD);
		add_samples(flow, profile, id);
	}
	if (profile->columns.count > 1)
		end_line(flow);
	add_shortfalls(flow, profile);
	add_states(flow, profile);
}

static void add_side(struct flow *flow, const char *name, const struct pp_profile *profile)
{
	op_buf_printf(&flow->done, "%s  ", name);
	flow->used = flow->indent = strlen(name) + 2;
	add_subject(flow, profile);
	add_time(flow, profile);
	add_samples(flow, profile, 0);
	add_shortfalls(flow, profile);
	flow->indent = 0;
}

static void add_totals(struct flow *flow, const struct pp_pairing *pairing, uint32_t column)
{
	const struct pp_scale *scale = &pairing->scales[column];
	struct pp_change total = pairing->totals[column];
	struct pp_notation notation = pp_notation_for(scale->unit, fmax(total.old, total.now));
	bool is_sure = total.sigmas > PP_TOTAL_SIGMAS;

	if (scale->is_of_shares) {
		op_buf_puts(&flow->phrase,
			    "The events differ, so the old side is scaled to the new total");
		end_phrase(flow, PP_INK_YELLOW);
		end_line(flow);
		return;
	}
	pp_buf_noted(&flow->phrase, notation, total.old, false);
	op_buf_puts(&flow->phrase, flow->screen->is_utf8 ? " → " : " -> ");
	pp_buf_noted(&flow->phrase, notation, total.now, false);
	add_noun(flow, pp_profile_event(pairing->new, column), scale->unit);
	if (scale->unit < PP_UNIT_EVENTS_PER_SECOND &&
	    scale->old.runs.count + scale->now.runs.count > 2)
		op_buf_puts(&flow->phrase, " a run");
	end_phrase(flow, PP_INK_BOLD);
	pp_buf_growth(&flow->phrase, total);
	op_buf_puts(&flow->phrase, is_sure ? ", beyond noise" : ", within noise");
	end_phrase(flow, !is_sure	       ? PP_INK_PLAIN :
			 total.now > total.old ? PP_INK_RED :
						 PP_INK_GREEN);
	end_line(flow);
}

/* Where no command set the length of a recording, a longer one has more of everything. */
static bool lengths_mislead(const struct pp_pairing *pairing)
{
	double old = (double)pairing->old->runs.items[0].on_ns;
	double now = (double)pairing->new->runs.items[0].on_ns;

	op_for_each (column, &pairing->new_identity.columns)
		if (*column != OP_NONE &&
		    pairing->scales[*column].unit >= PP_UNIT_EVENTS_PER_SECOND)
			return false;
	return !op_pack_fact(pairing->new->pack, OP_FACT_COMMAND) && fabs(now - old) > old / 20;
}

static void add_difference(struct flow *flow, const struct pp_pairing *pairing)
{
	add_side(flow, "old", pairing->old);
	add_side(flow, "new", pairing->new);
	op_for_each (column, &pairing->new_identity.columns)
		if (*column != OP_NONE)
			add_totals(flow, pairing, *column);
	if (lengths_mislead(pairing)) {
		op_buf_puts(&flow->phrase,
			    "The sides differ in length; --per=second compares their rates");
		end_phrase(flow, PP_INK_YELLOW);
		end_line(flow);
	}
}

void pp_headline_write(const struct pp_report *report, FILE *out)
{
	struct flow flow = { .screen = &report->view.screen };

	if (report->pairing)
		add_difference(&flow, report->pairing);
	else
		add_profile(&flow, report->profile);
	end_line(&flow);
	pp_buf_flush(&flow.done, out);
	op_vec_deinit(&flow.done);
	op_vec_deinit(&flow.phrase);
}
