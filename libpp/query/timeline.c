#include "libpp/query/timeline.h"

#include "libop/base/clock.h"
#include "libop/store/span.h"
#include "libpp/query/summary.h"

#define SCREENFUL 40

struct window {
	struct op_span span;
	uint32_t id;
};

struct windows OP_VEC_BODY(struct window);

uint64_t pp_timeline_window_ns(uint64_t interval_ns)
{
	/*
	 * The store's rounding moves up to a flush into the next interval, which shows in short
	 * ones.
	 */
	return interval_ns >= 10 * OP_MINUTE ? interval_ns : 0;
}

struct op_error *pp_timeline_choose_interval(const struct pp_spec *spec,
					     const struct pp_options *options, uint64_t *ret_ns)
{
	static const uint32_t seconds[] = { 1,	  10,	30,   60,    120,   300,   600,	  900,
					    1800, 3600, 7200, 10800, 21600, 43200, 86400, 604800 };
	struct pp_options bare = { .session_dir = options->session_dir,
				   .loader = options->loader,
				   .detail = OP_DETAIL_IMAGES,
				   .window_ns = OP_ONE_WINDOW,
				   .allow_empty = true,
				   .without_events = true };
	OP_AUTO(pp_profile) *profile = NULL;

	OP_TRY(pp_profile_load(spec, &bare, &profile));
	for (size_t i = 0; i < OP_ARRAY_SIZE(seconds); i++) {
		*ret_ns = seconds[i] * OP_SECOND;
		if (pp_coverage_of(profile->pack).on_ns <= SCREENFUL * *ret_ns)
			break;
	}
	return NULL;
}

static int compare_windows(const void *left, const void *right)
{
	const struct window *a = left, *b = right;

	return OP_COMPARE(a->span.start_wall_ns, b->span.start_wall_ns) ?:
		       OP_COMPARE(b->span.end_wall_ns, a->span.end_wall_ns);
}

/* Fills time that has no samples: with idle intervals, and one for each stretch that was off. */
static void add_quiet(struct pp_timeline *timeline, const struct op_pack *pack,
		      uint64_t interval_ns, struct op_span rest)
{
	while (rest.start_wall_ns < rest.end_wall_ns) {
		struct pp_interval quiet = { .span = rest };
		size_t next = pp_coverage_after(pack, rest.start_wall_ns);

		if (next < pack->coverage.count) {
			const struct op_span *on = &pack->coverage.items[next];
			bool is_on = on->start_wall_ns <= rest.start_wall_ns;
			uint64_t round_ns = (rest.start_wall_ns / interval_ns + 1) * interval_ns;

			quiet.span.end_wall_ns = OP_MIN(is_on ? OP_MIN(on->end_wall_ns, round_ns) :
								on->start_wall_ns,
							rest.end_wall_ns);
			quiet.on_ns = is_on ? quiet.span.end_wall_ns - rest.start_wall_ns : 0;
		}
		op_vec_push(&timeline->intervals, quiet);
		rest.start_wall_ns = quiet.span.end_wall_ns;
	}
}

/*
 * The windows from `first` on that make one interval, and its span: their own, so that rates are
 * true, reaching to round times where no other window is in the way.
 */
static size_t gather(const struct windows *windows, size_t first, uint64_t interval_ns,
		     struct op_span *ret)
{
	struct op_span span = windows->items[first].span, round = op_span_round(span, interval_ns);
	size_t next = first + 1;

	for (; next < windows->count; next++) {
		struct op_span other = windows->items[next].span;

		if (other.start_wall_ns != span.start_wall_ns &&
		    (op_span_length(other) > interval_ns || op_span_length(round) > interval_ns ||
		     op_span_middle(other) >= round.end_wall_ns))
			break;
		span = op_span_hull(span, other);
	}
	*ret = op_span_length(round) > interval_ns ? span : op_span_hull(span, round);
	if (next < windows->count)
		ret->end_wall_ns =
			OP_MIN(ret->end_wall_ns, windows->items[next].span.start_wall_ns);
	return next;
}

static bool is_unwritten(const struct op_tally *tally)
{
	return tally->counter == OP_DROPPED_UNWRITTEN || tally->counter == OP_DROPPED_BACKLOG;
}

/* The rest of the account keeps its coarse windows even where the counts are by the second. */
static void list_windows(const struct op_pack *pack, struct windows *ret)
{
	OP_AUTO_FREE bool *is_used = op_calloc(pack->windows.count + 1, sizeof(bool));

	op_for_each (count, &pack->counts)
		is_used[count->window] = true;
	op_for_each (tally, &pack->account)
		is_used[tally->window] |= is_unwritten(tally);
	for (uint32_t id = 0; id < pack->windows.count; id++)
		if (is_used[id])
			op_vec_push(ret, { pack->windows.items[id], id });
	op_vec_sort(ret, compare_windows);
}

/* Lays out one event's intervals, and gives each window its own. */
static void lay_out(struct pp_timeline *timeline, const struct op_pack *pack, uint64_t interval_ns,
		    uint32_t *ret_by_window)
{
	OP_AUTO_FREE struct windows windows = { 0 };
	struct op_span whole = pp_coverage_of(pack).span;
	uint64_t done_ns = whole.start_wall_ns, quiet_ns = UINT64_MAX;

	list_windows(pack, &windows);
	/* Among windows that are all too long, short idle rows would only take up room. */
	op_for_each (window, &windows)
		if (op_span_length(window->span) <= interval_ns)
			quiet_ns = interval_ns;
	for (size_t first = 0, next; first < windows.count; first = next) {
		struct op_span span;

		next = gather(&windows, first, interval_ns, &span);
		if (first)
			span.start_wall_ns = OP_MAX(span.start_wall_ns, done_ns);
		struct pp_coverage covered = pp_coverage_within(pack, span);

		if (covered.on_ns)
			span = covered.span;
		if (done_ns)
			add_quiet(timeline, pack, quiet_ns,
				  (struct op_span){ done_ns, span.start_wall_ns });
		for (size_t i = first; i < next; i++)
			ret_by_window[windows.items[i].id] = (uint32_t)timeline->intervals.count;
		op_vec_push(&timeline->intervals, { .span = span, .on_ns = covered.on_ns });
		done_ns = span.end_wall_ns;
	}
	add_quiet(timeline, pack, quiet_ns, (struct op_span){ done_ns, whole.end_wall_ns });
}

static int compare_parts(const void *left, const void *right, void *context)
{
	const struct pp_interval_part *a = left, *b = right;
	const struct pp_group *groups = ((const struct pp_profile *)context)->groups.items;

	return OP_COMPARE(a->interval, b->interval)		      ?:
		       OP_COMPARE(b->amount.period, a->amount.period) ?:
		       strcmp(groups[a->group].label.full, groups[b->group].label.full);
}

static void add_unwritten(struct pp_timeline *timeline, const struct pp_profile *profile,
			  const uint32_t *by_window, uint32_t length)
{
	op_for_each (tally, &profile->pack->account) {
		if (!is_unwritten(tally))
			continue;
		for (size_t i = by_window[tally->window]; i < timeline->intervals.count;
		     i += length)
			if (tally->event != OP_NONE &&
			    timeline->intervals.items[i].event ==
				    profile->event_leaders.items[tally->event])
				timeline->intervals.items[i].unwritten += tally->value;
	}
}

struct pp_timeline *pp_timeline_create(const struct pp_profile *profile, uint64_t interval_ns)
{
	const struct op_pack *pack = profile->pack;
	struct pp_timeline *timeline = op_new(struct pp_timeline);
	OP_AUTO_FREE uint32_t *by_window = op_calloc(pack->windows.count, sizeof(*by_window));

	lay_out(timeline, pack, interval_ns, by_window);

	uint32_t length = (uint32_t)timeline->intervals.count;

	for (size_t i = 0; i < (size_t)length * profile->columns.count; i++) {
		if (i >= length)
			op_vec_push(&timeline->intervals, timeline->intervals.items[i % length]);
		timeline->intervals.items[i].event = profile->columns.items[i / length].event;
	}
	add_unwritten(timeline, profile, by_window, length);
	op_for_each (count, &pack->counts) {
		struct pp_interval_part key = {
			.interval =
				pp_profile_column(profile, count->event, count->context) * length +
				by_window[count->window],
			.group = pp_profile_group(
				profile, count->context,
				pp_profile_image(profile, pp_profile_own_location(profile, count))),
		};

		pp_amount_add(&op_table_row(&timeline->parts, amount, key)->amount,
			      pp_amount_of(count));
		timeline->intervals.items[key.interval]
			.states.ns[pp_state_of(&pack->events.items[count->event])] += count->period;
	}
	if (timeline->parts.count)
		qsort_r(timeline->parts.items, timeline->parts.count,
			sizeof(struct pp_interval_part), compare_parts, (void *)profile);
	for (uint32_t i = timeline->parts.count; i--;) {
		const struct pp_interval_part *part = &timeline->parts.items[i];
		struct pp_interval *interval = &timeline->intervals.items[part->interval];

		interval->first_part = i;
		interval->part_count++;
		pp_amount_add(&interval->amount, part->amount);
	}
	return timeline;
}

void pp_timeline_destroy(struct pp_timeline *timeline)
{
	if (!timeline)
		return;
	op_vec_deinit(&timeline->intervals);
	op_table_deinit(&timeline->parts);
	free(timeline);
}

double pp_interval_rate(const struct pp_interval *interval, struct pp_amount amount)
{
	uint64_t duration_ns = interval->on_ns ?
				       interval->on_ns :
				       interval->span.end_wall_ns - interval->span.start_wall_ns;

	return duration_ns ? (double)amount.period * (double)OP_SECOND / (double)duration_ns : 0;
}
