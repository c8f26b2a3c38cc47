/* Decides which events a load reads, and sums waits into their column. */
#include <errno.h>

#include "libop/base/clock.h"
#include "libpp/query/internal.h"

/* Takes no event, and so reads no counts. */
static bool survey_event(void *context, const struct op_event_info *event)
{
	op_pack_event(context, event);
	return false;
}

static struct op_error *refuse_wall(const struct op_pack *survey, const char *clock)
{
	const char *counter = NULL;
	bool has_waits = false;

	op_for_each (event, &survey->events) {
		has_waits |= pp_is_wait(event);
		counter = counter || pp_is_wait(event) ? counter : event->name;
	}
	if (!has_waits)
		return op_error_new(
			EINVAL,
			"--wall adds waits to CPU time, and none were recorded; record with operf --wall or opcontrol --wall, or leave it out to see CPU time");
	if (!clock && counter)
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
		if (pp_is_cpu_clock(event) && (!clock || !strcmp(event->name, "cpu-clock")))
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
	if (is_wall && !is_named && plan->survey->events.count)
		OP_TRY(refuse_wall(plan->survey, plan->clock));
	op_for_each (event, &plan->survey->events) {
		wants_waits |= pp_is_wait(event) && pp_spec_wants_event(spec, event);
		wants_clock |= event->name == plan->clock && pp_spec_wants_event(spec, event);
	}
	plan->shows_waits = wants_waits;
	plan->sums_clock = wants_waits && wants_clock && (is_wall || options->offers_both);
	plan->keeps_others = !is_wall || options->offers_both || !wants_waits;
	return NULL;
}

void pp_wait_plan_deinit(struct pp_wait_plan *plan)
{
	op_pack_destroy(plan->survey);
}

static bool is_chosen_clock(const struct pp_wait_plan *plan, const struct op_event_info *event)
{
	return pp_is_cpu_clock(event) && plan->clock && !strcmp(event->name, plan->clock);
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
