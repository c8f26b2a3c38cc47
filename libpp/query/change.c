#include "libpp/query/change.h"

#include <math.h>
#include <strings.h>

#include "libpp/query/summary.h"

/* One run a side shows nothing of how runs vary, so they are taken to vary by this much. */
#define ASSUMED_VARIATION 0.02

enum pp_unit pp_column_unit(const struct pp_profile *profile, uint32_t column)
{
	return pp_profile_event(profile, column)->flags & (OP_EVENT_CLOCK | OP_EVENT_WAIT) ?
		       PP_UNIT_SECONDS :
		       PP_UNIT_EVENTS;
}

/* A multiplexed event was sampled only while it had a counter. */
double pp_column_scale(const struct pp_profile *profile, uint32_t column)
{
	double running = pp_running_percent(profile->pack, profile->columns.items[column].event);

	return (pp_column_unit(profile, column) == PP_UNIT_SECONDS ? 1e-9 : 1) *
	       (running > 0 ? 100 / running : 1);
}

/* Wall time was counted only where waits were. */
static bool stands_for(const struct op_event_info *event, const struct op_event_info *leader)
{
	return leader->flags & PP_EVENT_SUM ? pp_is_wait(event) : event->name == leader->name;
}

/* A run counts even if the filters left it no sample, so the account is asked too. */
static bool *find_counting_runs(const struct pp_profile *profile, uint32_t column)
{
	const struct op_pack *pack = profile->pack;
	const struct op_event_info *leader = pp_profile_event(profile, column);
	bool *counted = op_calloc(profile->runs.count, sizeof(bool));

	op_for_each (tally, &pack->account)
		if (tally->event != OP_NONE &&
		    stands_for(&pack->events.items[tally->event], leader))
			counted[pp_profile_run(profile, tally->window)] = true;
	op_for_each (count, &pack->counts)
		if (stands_for(&pack->events.items[count->event], leader) ||
		    profile->event_leaders.items[count->event] ==
			    profile->columns.items[column].event)
			counted[pp_profile_run(profile, count->window)] = true;
	return counted;
}

static void scale_side(struct pp_side_scale *side, const struct pp_profile *profile,
		       uint32_t column, bool is_rate)
{
	OP_AUTO_FREE bool *counted = find_counting_runs(profile, column);
	double unit = pp_column_scale(profile, column), length = 0;

	for (uint32_t run = 0; run < profile->runs.count; run++) {
		double own = is_rate ? (double)OP_MAX(profile->runs.items[run].on_ns, 1) / 1e9 : 1;

		if (!counted[run])
			continue;
		op_vec_push(&side->runs, { run, unit / own });
		length += own;
	}
	side->scale = unit / length;
}

/* Whether each event of a column became a sample, as each hit of a probe does. */
static bool counts_every_event(const struct pp_profile *profile, uint32_t column)
{
	const struct op_pack *pack = profile->pack;

	if (pp_column_unit(profile, column) != PP_UNIT_EVENTS)
		return false;
	for (uint32_t id = 0; id < pack->events.count; id++)
		if (profile->event_leaders.items[id] == profile->columns.items[column].event &&
		    (pack->events.items[id].count != 1 || pp_losses_of(pack, id).lost ||
		     op_pack_total(pack, id, OP_THROTTLES) || pp_running_percent(pack, id) < 100))
			return false;
	return true;
}

static void stretch(struct pp_side_scale *side, double factor)
{
	side->scale *= factor;
	op_for_each (run, &side->runs)
		run->scale *= factor;
}

void pp_scale_init(struct pp_scale *scale, const struct pp_profile *old, uint32_t old_column,
		   const struct pp_profile *new, uint32_t new_column, bool is_rate)
{
	const struct op_event_info *was = pp_profile_event(old, old_column),
				   *is = pp_profile_event(new, new_column);
	bool is_clock = pp_column_unit(new, new_column) == PP_UNIT_SECONDS;

	enum pp_unit time_rate = pp_is_cpu_clock(is) ? PP_UNIT_CPUS : PP_UNIT_THREADS;

	*scale = (struct pp_scale){
		.unit = is_rate ? (is_clock ? time_rate : PP_UNIT_EVENTS_PER_SECOND) :
				  (is_clock ? PP_UNIT_SECONDS : PP_UNIT_EVENTS),
		.is_of_shares = strcasecmp(was->name, is->name) != 0 &&
				!(pp_is_cpu_clock(is) && pp_is_cpu_clock(was)),
	};
	scale->is_exact =
		counts_every_event(old, old_column) && counts_every_event(new, new_column);
	scale_side(&scale->old, old, old_column, is_rate);
	scale_side(&scale->now, new, new_column, is_rate);
	if (scale->is_of_shares)
		stretch(&scale->old, scale->now.scale *
					     (double)new->columns.items[new_column].total.period /
					     (scale->old.scale *
					      (double)old->columns.items[old_column].total.period));
}

void pp_scale_deinit(struct pp_scale *scale)
{
	op_vec_deinit(&scale->old.runs);
	op_vec_deinit(&scale->now.runs);
}

/* Welford's method. */
void pp_spread_add(struct pp_spread *spread, double value)
{
	double offset = value - spread->mean;

	spread->mean += offset / ++spread->count;
	spread->squares += offset * (value - spread->mean);
}

/* Student's t, turned into the normal deviate that is as rare by Wallace's formula of 1959. */
double pp_spread_sigmas(struct pp_spread old, struct pp_spread new)
{
	double freedom = old.count + new.count - 2, gap = new.mean - old.mean;

	if (freedom < 1 || old.count == 0 || new.count == 0)
		return INFINITY;
	double variance = (old.squares + new.squares) / freedom * (1 / old.count + 1 / new.count);

	if (variance <= 0)
		return gap != 0 ? INFINITY : 0;
	return (8 * freedom + 1) / (8 * freedom + 3) *
	       sqrt(freedom * log1p(gap * gap / variance / freedom));
}

static struct pp_spread spread_of(const struct pp_side_scale *side, struct pp_observed observed)
{
	struct pp_spread spread = { 0 };

	op_for_each (run, &side->runs)
		pp_spread_add(&spread,
			      run->scale * (double)(observed.run_periods ?
							    observed.run_periods[run->run] :
							    observed.sum.period));
	return spread;
}

/* What one sample is worth on a side; one that has none is taken to sample as the other does. */
static double sample_value(double scale, struct pp_amount own, struct pp_amount other)
{
	struct pp_amount known = own.samples ? own : other;

	return scale * (double)known.period / (double)known.samples;
}

/*
 * A change must stand out from both kinds of noise. That of sampling is the Poisson variance that
 * the two values would have if they were the same, with a correction for continuity. Exact
 * counts have none of it.
 */
struct pp_change pp_change_of(const struct pp_scale *scale, struct pp_observed old,
			      struct pp_observed now)
{
	struct pp_change change = { .old = scale->old.scale * (double)old.sum.period,
				    .now = scale->now.scale * (double)now.sum.period };

	if (!old.sum.period && !now.sum.period)
		return change;
	double old_step = scale->is_exact ? 0 : sample_value(scale->old.scale, old.sum, now.sum);
	double new_step = scale->is_exact ? 0 : sample_value(scale->now.scale, now.sum, old.sum);
	double variance = change.old * new_step + change.now * old_step;
	double gap = fabs(change.now - change.old) - (old_step + new_step) / 2;

	if (scale->old.runs.count == 1 && scale->now.runs.count == 1)
		variance += pow(ASSUMED_VARIATION * hypot(change.old, change.now), 2);
	change.sigmas =
		fmin(gap > 0 ? gap / sqrt(variance) : 0,
		     pp_spread_sigmas(spread_of(&scale->old, old), spread_of(&scale->now, now)));
	return change;
}

double pp_change_growth(struct pp_change change)
{
	return change.old > 0 ? 100 * (change.now / change.old - 1) : change.now > 0 ? INFINITY : 0;
}

const char *pp_unit_name(enum pp_unit unit)
{
	static const char *const names[] = { "events", "seconds", "events_per_second", "cpus",
					     "threads" };

	return names[unit];
}

/*
 * The pooled test of two proportions, with Yates's correction so that a few samples are not enough.
 */
bool pp_change_is_significant(struct pp_share old, struct pp_share new)
{
	double old_size = (double)old.whole.samples, new_size = (double)new.whole.samples;

	if (!old.whole.samples || !new.whole.samples)
		return false;
	double old_share = pp_percent(old.part, old.whole) / 100;
	double new_share = pp_percent(new.part, new.whole) / 100;
	double pooled = (old_share * old_size + new_share * new_size) / (old_size + new_size);
	double spread = 1 / old_size + 1 / new_size;
	double variance = pooled * (1 - pooled) * spread;
	double samples = (double)(old.part.samples + new.part.samples);
	/* A share that rests on few samples of long periods is less sure than its size suggests. */
	double weight = samples > 0 ? fmax(1, pooled * (old_size + new_size) / samples) : 1;

	return fabs(new_share - old_share) - spread / 2 > PP_ROW_SIGMAS * sqrt(variance * weight);
}

double pp_change_percent(struct pp_share old, struct pp_share new)
{
	return 100 * (pp_percent(new.part, new.whole) / pp_percent(old.part, old.whole) - 1);
}
