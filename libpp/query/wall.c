/* Decides which events a load reads, and sums waits into their column. */
#include <errno.h>

#include "libop/base/clock.h"
#include "libop/event/waits.h"
#include "libop/store/span.h"
#include "libpp/query/internal.h"
#include "libpp/query/moment.h"
#include "libpp/query/summary.h"

static bool goes_with_waits(const struct op_event_info *event)
{
	return event->flags & (OP_EVENT_WAIT | OP_EVENT_BESIDE_WAITS);
}

/* Takes no event, and so reads no counts. */
static bool survey_event(void *context, const struct op_event_info *event)
{
	op_pack_event(context, event);
	return false;
}

static bool takes_no_count(void *context OP_UNUSED, const struct op_context *who OP_UNUSED,
			   const struct op_image *image OP_UNUSED)
{
	return false;
}

static bool is_mixed(const struct op_pack *survey)
{
	uint32_t with_waits = 0;

	op_for_each (event, &survey->events)
		with_waits += goes_with_waits(event);
	return with_waits && with_waits < survey->events.count;
}

/* The account tells which events each window has. The survey may list those of other times too. */
static struct op_error *find_time_with_waits(struct pp_wait_plan *plan,
					     const struct pp_loader *loader)
{
	OP_AUTO(op_pack) *found = op_pack_create();
	OP_AUTO(op_pack) *with_waits = op_pack_create();
	struct pp_load_request request = { .spec = plan->spec,
					   .selection = { .span = plan->spec->span,
							  .detail = OP_DETAIL_IMAGES,
							  .wants_count = takes_no_count } };
	bool has_others = false;

	OP_TRY(loader->read(loader, &request, found));
	op_for_each (tally, &found->account) {
		if (tally->event == OP_NONE)
			continue;
		if (goes_with_waits(&found->events.items[tally->event]))
			op_pack_cover(with_waits, found->windows.items[tally->window]);
		else
			has_others = true;
	}
	if (has_others)
		plan->with_waits = op_steal(with_waits);
	return NULL;
}

static struct op_error *refuse_wall(const struct pp_wait_plan *plan)
{
	const char *counter = NULL;
	bool has_waits = false;

	op_for_each (event, &plan->survey->events) {
		has_waits |= pp_is_wait(event);
		if (!counter && (event->flags & OP_EVENT_BESIDE_WAITS))
			counter = event->name;
	}
	if (!has_waits || (plan->with_waits && !plan->with_waits->coverage.count))
		return op_error_new(
			EINVAL,
			"--wall adds waits to CPU time, and none were recorded; record with operf --wall or opcontrol --wall, or leave it out to see CPU time");
	if (!plan->clock && counter)
		return op_error_new(
			EINVAL,
			"--wall adds waits to CPU time, and this was recorded with %s, which is not a time; event:" PP_OFF_CPU_NAME
			" shows the waits alone, and operf --wall records both",
			counter);
	return NULL;
}

/* Two clocks would count the same time twice. */
static const char *choose_clock(const struct op_pack *survey)
{
	const char *clock = NULL;

	op_for_each (event, &survey->events)
		if (pp_is_cpu_clock(event) && goes_with_waits(event) &&
		    (!clock || !strcmp(event->name, "cpu-clock")))
			clock = event->name;
	return clock;
}

struct op_error *pp_wait_plan_init(struct pp_wait_plan *plan, const struct pp_loader *loader,
				   const struct pp_spec *spec, const struct pp_options *options)
{
	bool is_wall = options->time == PP_TIME_WALL, is_named = pp_spec_names_waits(spec);
	bool wants_waits = false, wants_clock = false;

	*plan = (struct pp_wait_plan){ .spec = spec, .options = options };
	if (options->time == PP_TIME_STORED || options->without_events ||
	    !(is_wall || is_named || options->offers_both))
		return NULL;
	plan->survey = op_pack_create();

	OP_AUTO(op_pack) *scratch = op_pack_create();
	struct pp_load_request request = { .spec = spec,
					   .selection = { .span = spec->span,
							  .detail = OP_DETAIL_IMAGES,
							  .window_ns = OP_ONE_WINDOW,
							  .wants_event = survey_event,
							  .context = plan->survey } };

	OP_TRY(loader->read(loader, &request, scratch));
	plan->clock = choose_clock(plan->survey);
	if (is_mixed(plan->survey))
		OP_TRY(find_time_with_waits(plan, loader));
	if (is_wall && !is_named && plan->survey->events.count)
		OP_TRY(refuse_wall(plan));
	op_for_each (event, &plan->survey->events) {
		wants_waits |= pp_is_wait(event) && pp_spec_wants_event(spec, event);
		wants_clock |= event->name == plan->clock && pp_spec_wants_event(spec, event);
	}
	wants_waits &= !plan->with_waits || plan->with_waits->coverage.count;
	plan->shows_waits = wants_waits;
	plan->sums_clock = wants_waits && wants_clock && (is_wall || options->offers_both);
	plan->keeps_others = !is_wall || options->offers_both || !wants_waits;
	return NULL;
}

void pp_wait_plan_deinit(struct pp_wait_plan *plan)
{
	op_pack_destroy(plan->survey);
	op_pack_destroy(plan->with_waits);
}

static bool is_chosen_clock(const struct pp_wait_plan *plan, const struct op_event_info *event)
{
	return pp_is_cpu_clock(event) && goes_with_waits(event) && plan->clock &&
	       !strcmp(event->name, plan->clock);
}

bool pp_wait_plan_reads(struct pp_wait_plan *plan, const struct op_event_info *event)
{
	*(pp_is_wait(event) ? &plan->met_wait : &plan->met_other) = true;
	/* It takes all of a thread's time to tell whether it was idle. */
	if (plan->shows_waits && (pp_is_wait(event) || is_chosen_clock(plan, event)))
		return true;
	if (pp_is_wait(event) && plan->options->time != PP_TIME_STORED)
		return false;
	return (!plan->shows_waits || plan->keeps_others) && pp_spec_wants_event(plan->spec, event);
}

static void cut_coverage(struct op_pack *pack, const struct op_pack *limit)
{
	size_t count = pack->coverage.count;
	OP_AUTO_FREE struct op_span *spans = op_steal(pack->coverage.items);
	const struct op_span *span = spans, *wanted = limit->coverage.items;

	op_vec_deinit(&pack->coverage);
	while (span < spans + count && wanted < limit->coverage.items + limit->coverage.count) {
		struct op_span common = op_span_cut(*span, *wanted);

		if (common.end_wall_ns)
			op_pack_cover(pack, common);
		if (span->end_wall_ns < wanted->end_wall_ns)
			span++;
		else
			wanted++;
	}
}

/* A session that has no waits is no run of a difference. */
static void cut_runs(struct pp_profile *profile)
{
	const struct op_pack *pack = profile->pack;
	OP_AUTO_FREE struct op_span *hulls = op_calloc(profile->runs.count, sizeof(*hulls));
	size_t kept = 0;

	op_for_each (tally, &pack->account) {
		struct op_span *hull = &hulls[pp_profile_run(profile, tally->window)];

		if (tally->event != OP_NONE)
			*hull = op_span_hull(*hull, pack->windows.items[tally->window]);
	}
	for (size_t i = 0; i < profile->runs.count; i++) {
		struct pp_run run = profile->runs.items[i];

		run.on_ns = OP_MIN(run.on_ns, pp_coverage_within(pack, hulls[i]).on_ns);
		if (run.on_ns)
			profile->runs.items[kept++] = run;
	}
	profile->runs.count = OP_MAX(kept, 1);
}

void pp_keep_time_with_waits(struct pp_profile *profile, const struct pp_wait_plan *plan)
{
	if (!plan->shows_waits || !plan->with_waits)
		return;

	struct op_pack *pack = profile->pack;
	uint64_t all_ns = pp_coverage_of(pack).on_ns, kept_ns = 0;
	bool shows_others = false;
	OP_AUTO_BUF how_long = { 0 };

	op_for_each (span, &plan->with_waits->coverage)
		kept_ns += pp_coverage_within(pack, *span).on_ns;
	if (kept_ns < all_ns) {
		op_buf_puts(&how_long, " (");
		pp_buf_duration(&how_long, kept_ns);
		op_buf_puts(&how_long, " of ");
		pp_buf_duration(&how_long, all_ns);
		op_buf_puts(&how_long, ")");
	}
	op_notify(plan->options->names.notifier, OP_INFO,
		  "only part of this was recorded with waits%s, so %s is of that part alone",
		  op_buf_text(&how_long), plan->sums_clock ? "wall time" : "time off the CPU");
	op_for_each (event, &pack->events)
		shows_others |= !goes_with_waits(event);
	if (shows_others)
		return;
	cut_coverage(pack, plan->with_waits);
	cut_runs(profile);
}

/* Where the counts of one stored event go. Each is an event, or OP_NONE. */
struct route {
	uint32_t own; /* as it was */
	uint32_t copy; /* into wall time, while it has a column of its own too */
	uint32_t with_idle; /* into the column that keeps the idle threads */
};

struct summer {
	struct pp_profile *profile;
	const struct pp_wait_plan *plan;
	struct route *routes; /* by stored event */
	uint64_t sample_ns; /* the shortest mean period among the events that are summed */
	uint32_t levels;
};

static void lead(struct pp_waits *waits, uint32_t event, uint32_t leader)
{
	while (waits->leaders.count <= event)
		op_vec_push(&waits->leaders, OP_NONE);
	waits->leaders.items[event] = leader;
}

static uint32_t leader_of(const struct pp_waits *waits, uint32_t event)
{
	return event < waits->leaders.count ? waits->leaders.items[event] : OP_NONE;
}

static bool is_summed(const struct pp_wait_plan *plan, const struct op_event_info *event)
{
	return (pp_is_wait(event) || (plan->sums_clock && is_chosen_clock(plan, event))) &&
	       pp_spec_wants_event(plan->spec, event);
}

static void measure_events(struct summer *summer)
{
	const struct op_pack *pack = summer->profile->pack;
	OP_AUTO_FREE struct pp_amount *sums = op_calloc(pack->events.count, sizeof(*sums));

	summer->sample_ns = OP_SECOND;
	summer->levels = OP_EVENT_KERNEL | OP_EVENT_USER;
	op_for_each (count, &pack->counts)
		pp_amount_add(&sums[count->event], pp_amount_of(count));
	for (uint32_t id = 0; id < pack->events.count; id++) {
		const struct op_event_info *event = &pack->events.items[id];
		uint64_t mean_ns = sums[id].samples ? sums[id].period / sums[id].samples : 0;

		if (!is_summed(summer->plan, event))
			continue;
		if (!pp_is_wait(event))
			summer->levels = event->flags & (OP_EVENT_KERNEL | OP_EVENT_USER);
		if (mean_ns)
			summer->sample_ns = OP_MIN(summer->sample_ns, mean_ns);
	}
}

static uint32_t make_sum(struct summer *summer, uint32_t flags)
{
	bool is_wall = summer->plan->sums_clock;
	struct op_event_info sum = {
		.name = is_wall ? PP_WALL_NAME : PP_OFF_CPU_NAME,
		.description = is_wall ? "CPU time and waits" : "time off the CPU",
		.count = summer->sample_ns,
		.flags = flags | PP_EVENT_SUM | OP_EVENT_CLOCK | summer->levels |
			 (is_wall ? 0U : OP_EVENT_WAIT),
	};
	uint32_t id = op_pack_event(summer->profile->pack, &sum);

	lead(&summer->profile->waits, id, id);
	return id;
}

static uint32_t make_copy(struct summer *summer, uint32_t event, uint32_t sum)
{
	struct op_pack *pack = summer->profile->pack;
	struct op_event_info copy = pack->events.items[event];

	copy.flags |= PP_EVENT_COPY | (pack->events.items[sum].flags & PP_EVENT_WITH_IDLE);

	uint32_t id = op_pack_event(pack, &copy);

	lead(&summer->profile->waits, id, sum);
	return id;
}

static void lay_routes(struct summer *summer)
{
	const struct pp_wait_plan *plan = summer->plan;
	const struct pp_options *options = plan->options;
	struct pp_profile *profile = summer->profile;
	uint32_t stored = profile->pack->events.count;
	bool offers_idle =
		options->offers_both && profile->waits.hides_idle && !options->runs_apart;
	uint32_t sum = options->waits_apart && !plan->sums_clock ? OP_NONE : make_sum(summer, 0);
	uint32_t with_idle = offers_idle ? make_sum(summer, PP_EVENT_WITH_IDLE) : OP_NONE;

	for (uint32_t id = 0; id < stored; id++) {
		struct op_event_info event = profile->pack->events.items[id];
		struct route route = { pp_spec_wants_event(plan->spec, &event) ? id : OP_NONE,
				       OP_NONE, OP_NONE };

		if (is_summed(plan, &event) && !pp_is_wait(&event) && plan->keeps_others)
			route.copy = make_copy(summer, id, sum);
		else if (is_summed(plan, &event))
			lead(&profile->waits, id, sum);
		if (is_summed(plan, &event) && offers_idle)
			route.with_idle = make_copy(summer, id, with_idle);
		summer->routes[id] = route;
	}
}

static void add_count(struct summer *summer, struct op_count count, uint32_t event)
{
	uint64_t sample_ns = summer->sample_ns;

	if (event == OP_NONE)
		return;
	count.event = event;
	if (summer->plan->options->even_samples &&
	    leader_of(&summer->profile->waits, event) != OP_NONE)
		count.samples = OP_MAX((count.period + sample_ns / 2) / sample_ns, 1);
	op_pack_count(summer->profile->pack, &count);
}

static void route_counts(struct summer *summer, const bool *is_idle)
{
	struct op_pack *pack = summer->profile->pack;
	uint32_t total = pack->counts.count;
	OP_AUTO_FREE struct op_count *counts =
		op_memdup(pack->counts.items, total * sizeof(*counts));

	op_table_clear(&pack->counts);
	for (uint32_t i = 0; i < total; i++) {
		struct route route = summer->routes[counts[i].event];

		if (!is_idle[i] || !summer->profile->waits.hides_idle)
			add_count(summer, counts[i], route.own);
		add_count(summer, counts[i], route.copy);
		add_count(summer, counts[i], route.with_idle);
	}
}

void pp_sum_waits(struct pp_profile *profile, const struct pp_wait_plan *plan)
{
	const struct op_pack *pack = profile->pack;
	struct pp_waits *waits = &profile->waits;
	OP_AUTO_FREE struct route *routes = op_calloc(pack->events.count, sizeof(*routes));
	struct summer summer = { profile, plan, routes };
	bool has_work;
	OP_AUTO_FREE bool *is_idle = pp_find_idle(profile, &has_work);

	for (uint32_t i = 0; i < pack->counts.count; i++)
		if (is_summed(plan, &pack->events.items[pack->counts.items[i].event]))
			*(is_idle[i] ? &waits->idle_ns : &waits->other_ns) +=
				pack->counts.items[i].period;
	waits->hides_idle = waits->idle_ns &&
			    (plan->options->idle == PP_IDLE_HIDE ||
			     (plan->options->idle != PP_IDLE_SHOW && has_work && waits->other_ns));
	measure_events(&summer);
	lay_routes(&summer);
	route_counts(&summer, is_idle);
	while (waits->leaders.count < pack->events.count)
		op_vec_push(&waits->leaders, OP_NONE);
}
