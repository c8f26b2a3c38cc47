#include "libop/store/history.h"

#include <inttypes.h>
#include <math.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libop/store/span.h"

#define RETRY_NS (5 * OP_MINUTE)
#define NOTE_INTERVAL_NS OP_MINUTE
/* Data goes an epoch at a time, so no epoch may be more than this part of a bound. */
#define STEPS_IN_A_BOUND 8
/* Kept files give way to samples down to this part of the size bound, or no history had names. */
#define LEAST_KEPT_PART 4
/* A merged epoch is taken to be this many times smaller than its inputs. */
#define MERGE_GAIN 2
#define MERGE_ROWS_PER_CALL (UINT64_C(4) << 20)

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

static bool is_within(uint64_t now_wall_ns, uint64_t then_wall_ns, uint64_t time_ns)
{
	return then_wall_ns && distance(now_wall_ns, then_wall_ns) < time_ns;
}

static bool passes_step(uint64_t amount, uint64_t bound)
{
	return bound && amount > bound / STEPS_IN_A_BOUND;
}

static bool seal_is_due(const struct op_history *history, uint64_t now_wall_ns)
{
	const struct op_current *current = history->current;
	uint64_t start = current->journal_span.start_wall_ns, age = distance(now_wall_ns, start);

	if (current->journal.fd < 0)
		return false;
	if (current->journal.size > OP_MAX_JOURNAL_SIZE ||
	    passes_step(current->journal.size, history->max_size))
		return true;
	return current->journal_span.end_wall_ns &&
	       (passes_step(age, history->max_age_ns) ||
		(age >= OP_SHORT_EPOCH_NS && now_wall_ns / OP_HOUR != start / OP_HOUR));
}

void op_history_interrupt(struct op_history *history)
{
	op_draft_deinit(&history->merge);
}

static uint64_t day_of(const struct op_epoch *epoch)
{
	return op_span_middle(epoch->span) / OP_DAY;
}

static uint64_t samples_size(struct op_current *current)
{
	uint64_t size = current->journal.size;

	for (size_t i = 0; i < current->epochs.count; i++)
		size += op_current_epoch_size(current, i);
	return size;
}

/* What a merge is to make, and of which epochs. */
struct goal {
	enum op_epoch_stage stage;
	size_t end; /* those from here on are spared */
	uint64_t now_wall_ns;
};

static bool can_merge(const struct op_epoch *epoch, struct goal goal)
{
	if (epoch->damaged || epoch->name.stage >= goal.stage || epoch->grain_ns >= OP_HOUR)
		return false;
	return goal.stage == OP_EPOCH_COARSE || day_of(epoch) + 1 < goal.now_wall_ns / OP_DAY;
}

/* Returns the end of the run of epochs from `first` that would make one. */
static size_t find_run(struct op_history *history, size_t first, struct goal goal,
		       struct op_span *ret_span)
{
	struct op_current *current = history->current;
	const struct op_epoch *epochs = current->epochs.items;
	uint64_t size = 0;
	size_t end = first;

	for (; end < goal.end && can_merge(&epochs[end], goal) &&
	       day_of(&epochs[end]) == day_of(&epochs[first]);
	     end++) {
		struct op_span wider = op_span_hull(*ret_span, epochs[end].span);

		size += history->max_size ? op_current_epoch_size(current, end) : 0;
		if (end > first && (passes_step(op_span_length(wider), history->max_age_ns) ||
				    passes_step(size / MERGE_GAIN, history->max_size)))
			break;
		*ret_span = wider;
	}
	return end;
}

/* A day is merged all at once, so its youngest epoch decides. */
static bool day_is_old(const struct op_history *history, size_t member)
{
	const struct op_current *current = history->current;
	const struct op_epoch *last = &current->epochs.items[member];

	while (last + 1 < current->epochs.items + current->epochs.count &&
	       day_of(last + 1) == day_of(last))
		last++;
	return op_ages_of(&history->ages, last->name.last) >= OP_DAY;
}

static struct op_error *begin_merge(struct op_history *history, struct goal goal)
{
	struct op_current *current = history->current;
	bool coarsens = goal.stage == OP_EPOCH_COARSE;

	for (size_t first = 0; first < goal.end; first++) {
		struct op_span span = { 0 };
		size_t end = find_run(history, first, goal, &span);
		const struct op_epoch *epoch = &current->epochs.items[first];
		bool is_short = op_span_length(span) < OP_SHORT_EPOCH_NS;

		if (end == first || (end == first + 1 && (is_short || !coarsens)) ||
		    (!coarsens && !day_is_old(history, first)))
			continue;
		history->merge_stage = goal.stage;
		history->merged_flush = epoch->name.first - 1;
		history->last_merge_flush = current->epochs.items[end - 1].name.last;
		return op_draft_init(&history->merge, current, epoch->name.first,
				     is_short ? 0 :
				     coarsens ? OP_HOUR :
						OP_MINUTE);
	}
	return NULL;
}

/*
 * Coarsening begins a step short of the bound, which is where kept files would begin to give way.
 * It spares the last day, as far as that fits in half the bound.
 */
static size_t count_due_for_coarsening(struct op_history *history)
{
	struct op_current *current = history->current;
	uint64_t bound = history->max_size, spared_size = 0;
	size_t end = current->epochs.count;

	if (!bound || samples_size(current) + op_history_kept_share(history).used <=
			      bound - bound / STEPS_IN_A_BOUND)
		return 0;
	for (; end && op_ages_of(&history->ages, current->epochs.items[end - 1].name.last) < OP_DAY;
	     end--) {
		spared_size += op_current_epoch_size(current, end - 1);
		if (spared_size > bound / 2)
			break;
	}
	return end;
}

static struct op_error *begin_next_merge(struct op_history *history, uint64_t now_wall_ns)
{
	OP_TRY(begin_merge(history,
			   (struct goal){ OP_EPOCH_COARSE, count_due_for_coarsening(history) }));
	if (history->merge.current)
		return NULL;
	return begin_merge(history, (struct goal){ OP_EPOCH_MERGED, history->current->epochs.count,
						   now_wall_ns });
}

static struct op_error *add_epoch(struct op_draft *merge, const struct op_epoch *epoch)
{
	OP_AUTO_UNPACKER unpacker = { 0 };
	OP_AUTO_PART(part);

	OP_TRY(op_error_prefix(
		op_part_open_epoch(&unpacker, merge->current->fd, &epoch->name, &part),
		OP_INDEX_FILE));
	OP_TRY(op_error_prefix(op_part_load(&part), OP_INDEX_FILE));
	return op_builder_add_part(merge->builder, &part);
}

/* Adds the next epoch, or publishes the result. */
static struct op_error *advance_merge(struct op_history *history)
{
	struct op_current *current = history->current;
	struct op_draft *merge = &history->merge;

	op_for_each (epoch, &current->epochs) {
		if (epoch->name.first <= history->merged_flush)
			continue;
		if (epoch->name.last > history->last_merge_flush ||
		    op_builder_is_full(merge->builder))
			break;
		struct op_error *error =
			op_error_prefix(add_epoch(merge, epoch), "cannot merge %s/%s",
					current->shown, epoch->name.text);

		history->merged_flush = epoch->name.last;
		if (!error || error->code == EMFILE || error->code == ENFILE ||
		    error->code == ENOMEM)
			return error;
		/* It stays as it is, and readers go on naming the file. */
		epoch->damaged = true;
		op_notify_error(current->notifier, error);
		op_history_interrupt(history);
		return NULL;
	}
	struct op_error *error =
		op_draft_publish(merge, history->merged_flush, history->merge_stage);

	op_history_interrupt(history);
	return error;
}

static struct op_error *merge_some(struct op_history *history, uint64_t now_wall_ns)
{
	for (uint64_t done = 0; done < MERGE_ROWS_PER_CALL;) {
		if (!history->merge.current)
			OP_TRY(begin_next_merge(history, now_wall_ns));
		if (!history->merge.current)
			break;
		uint64_t before = op_builder_work(history->merge.builder);

		OP_TRY(advance_merge(history));
		if (history->merge.current)
			done += op_builder_work(history->merge.builder) - before;
	}
	return NULL;
}

static struct op_error *survey(struct op_history *history, union op_needs *ret)
{
	history->surveyed = true;
	return op_kept_survey(history->kept, history->current->samples_fd, history->current->folder,
			      ret);
}

struct op_error *op_history_sweep(struct op_history *history)
{
	OP_CLEANUP(op_table_deinit) union op_needs needs = { 0 };

	history->stuck_flush = 0;
	OP_TRY(survey(history, &needs));
	op_kept_sweep(history->kept, &needs, 0);
	return NULL;
}

static struct op_error *drop_oldest(struct op_history *history, const char *bound)
{
	struct op_current *current = history->current;
	uint64_t size = op_current_epoch_size(current, 0);
	struct op_epoch epoch = current->epochs.items[0];

	if (history->merge.current && epoch.name.last >= history->merge.first_flush)
		op_history_interrupt(history);
	OP_TRY(op_current_drop(current, 0));

	OP_AUTO_FREE char *period =
		op_format_period(epoch.span.start_wall_ns, epoch.span.end_wall_ns);

	op_notify(current->notifier, OP_INFO,
		  "%s removed the samples %s (%s/%s, %" PRIu64 " bytes)", bound, period,
		  current->shown, epoch.name.text, size);
	return NULL;
}

static struct op_error *bound_age(struct op_history *history)
{
	struct op_current *current = history->current;
	size_t count = current->epochs.count;

	while (history->max_age_ns && current->epochs.count &&
	       op_ages_of(&history->ages, current->epochs.items[0].name.last) >=
		       history->max_age_ns)
		OP_TRY(drop_oldest(history, "--max-age"));
	return count != current->epochs.count ? op_history_sweep(history) : NULL;
}

static uint64_t needed_size(const union op_needs *needs, uint64_t after_flush)
{
	uint64_t size = 0;

	op_for_each (need, needs)
		if (need->last_flush > after_flush && need->last_flush != OP_NEEDED_BY_SAVED)
			size += need->size;
	return size;
}

struct op_kept_share op_history_kept_share(struct op_history *history)
{
	uint64_t bound = history->max_size;

	if (!bound)
		return (struct op_kept_share){ .limit = UINT64_MAX };
	if (!history->surveyed)
		op_notify_error(history->current->notifier, op_history_sweep(history));
	uint64_t for_samples = samples_size(history->current) + bound / STEPS_IN_A_BOUND;

	return (struct op_kept_share){
		.limit = OP_MAX(bound - OP_MIN(bound, for_samples), bound / LEAST_KEPT_PART),
		.used = op_kept_own_size(history->kept),
	};
}

/* Returns the size of those that are left. */
static uint64_t bound_kept_files(struct op_history *history)
{
	struct op_current *current = history->current;
	struct op_kept_share share = op_history_kept_share(history);

	if (share.used > share.limit && samples_size(current) + share.used > history->max_size)
		op_kept_evict(
			history->kept, current->samples_fd, current->folder,
			&(struct op_eviction){ share.used - share.limit, INFINITY, "--max-size" });
	return op_kept_own_size(history->kept);
}

static struct op_error *bound_size(struct op_history *history)
{
	OP_CLEANUP(op_table_deinit) union op_needs needs = { 0 };
	struct op_current *current = history->current;
	uint64_t gone = 0;

	if (!history->max_size)
		return NULL;
	uint64_t kept_size = bound_kept_files(history);

	if (samples_size(current) + kept_size <= history->max_size ||
	    history->stuck_flush == current->last_sealed + 1)
		return NULL;
	/* Where it is not known what is needed, all is, and the samples are bounded regardless. */
	OP_AUTO(op_error) *unknown = survey(history, &needs);

	while (samples_size(current) + (unknown ? kept_size : needed_size(&needs, gone)) >
	       history->max_size) {
		/* The latest samples stay, however small the bound. */
		if (current->epochs.count <= (current->last_flush == current->last_sealed)) {
			history->stuck_flush = current->last_sealed + 1;
			break;
		}
		gone = current->epochs.items[0].name.last;
		OP_TRY(drop_oldest(history, "--max-size"));
	}
	if (!unknown)
		op_kept_sweep(history->kept, &needs, gone);
	return op_steal(unknown);
}

static struct op_error *seal_if_due(struct op_history *history, uint64_t now_wall_ns)
{
	if (!history->merge.current && seal_is_due(history, now_wall_ns))
		OP_TRY(op_current_seal(history->current));
	return NULL;
}

/* Failing at the same thing on every flush would only cost time, and room that flushes need. */
static struct op_error *attempt(struct op_history *history, uint64_t now_wall_ns,
				struct op_error *(*work)(struct op_history *history,
							 uint64_t now_wall_ns))
{
	if (is_within(now_wall_ns, history->failed_wall_ns, RETRY_NS))
		return NULL;
	struct op_error *error = work(history, now_wall_ns);

	if (error) {
		history->failed_wall_ns = now_wall_ns;
		op_history_interrupt(history);
	}
	return op_error_advise(error, "nothing is lost, and it will be tried again");
}

/* Merging does well enough on the ages that the epochs themselves prove. */
static void note_ages(const struct op_history *history)
{
	if (history->max_age_ns)
		op_ages_store(&history->ages, history->current);
}

void op_history_deinit(struct op_history *history)
{
	op_history_interrupt(history);
	note_ages(history);
	op_ages_deinit(&history->ages);
}

struct op_error *op_history_maintain(struct op_history *history, struct op_now now)
{
	uint64_t now_wall_ns = now.wall_ns;

	op_ages_advance(&history->ages, history->current, now);
	if (!is_within(now.time_ns, history->noted_ns, NOTE_INTERVAL_NS)) {
		history->noted_ns = now.time_ns;
		note_ages(history);
	}
	history->last_wall_ns = now_wall_ns;
	if (!is_within(now_wall_ns, history->aged_wall_ns, OP_MINUTE)) {
		history->aged_wall_ns = now_wall_ns;
		op_kept_age(history->kept);
	}
	/* The bounds apply even if sealing fails: they may be what makes room for it. */
	OP_AUTO(op_error) *unsealed = attempt(history, now_wall_ns, seal_if_due);

	OP_TRY(bound_age(history));

	OP_AUTO(op_error) *unmerged = attempt(history, now_wall_ns, merge_some);

	/* Nothing is removed for its size while coarsening is still making room. */
	if (!history->merge.current || history->merge_stage != OP_EPOCH_COARSE)
		OP_TRY(bound_size(history));
	return unsealed ? op_steal(unsealed) : op_steal(unmerged);
}
