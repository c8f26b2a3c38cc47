#include "libpp/query/stats.h"

#include <inttypes.h>

struct sum {
	uint32_t counter, zero;

	uint64_t value;
};

static int compare_sums(const void *a, const void *b)
{
	return OP_COMPARE(((const struct sum *)a)->counter, ((const struct sum *)b)->counter);
}

static void add_counter(struct pp_stats *stats, uint32_t event, struct sum sum, uint64_t whole)
{
	struct pp_stat stat = { .event = event,
				.image = OP_NONE,
				.name = op_counter_name(sum.counter),
				.description = op_counter_description(sum.counter),
				.value = sum.value,
				.whole = whole };

	if (!stat.name) {
		OP_AUTO_FREE char *name = op_asprintf("counter.%" PRIu32, sum.counter);

		stat.name = op_intern(&stats->strings, name);
		stat.description = "a counter of a later release";
	}
	op_vec_push(&stats->list, stat);
}

static void add_account(struct pp_stats *stats, const struct op_pack *pack, uint32_t event)
{
	static const uint32_t always[] = { OP_RECEIVED, OP_STORED, OP_KERNEL_LOST, OP_THROTTLES };
	OP_AUTO_TABLE(struct sum) sums = { 0 };
	uint64_t dropped = 0;

	for (size_t i = 0; event != OP_NONE && i < OP_ARRAY_SIZE(always); i++)
		op_table_id(&sums, value, { .counter = always[i] });
	op_for_each (tally, &pack->account) {
		enum op_counter_class class = op_counter_class(tally->counter);

		if (tally->event != event)
			continue;
		op_table_row(&sums, value, { .counter = tally->counter })->value += tally->value;
		if (class == OP_CLASS_DROPPED || class == OP_CLASS_DROPPED_BY_CHOICE)
			dropped += tally->value;
	}
	op_vec_sort(&sums, compare_sums);

	uint64_t received = op_pack_total(pack, event, OP_RECEIVED);
	uint64_t stored = op_pack_total(pack, event, OP_STORED);

	op_for_each (sum, &sums) {
		enum op_counter_class class = op_counter_class(sum->counter);
		bool is_part = class == OP_CLASS_UNKNOWN || class == OP_CLASS_STACK ||
			       class == OP_CLASS_SCRIPT;

		add_counter(stats, event, *sum,
			    is_part		    ? stored :
			    class < OP_CLASS_KERNEL ? received :
						      0);
		if (sum->counter == OP_STORED)
			op_vec_push(&stats->list,
				    { PP_STAT_COUNTER, event, OP_NONE, "dropped",
				      "samples received and not stored", dropped, received });
	}
}

static int compare_images(const void *left, const void *right)
{
	const struct pp_stat *a = left, *b = right;

	return OP_COMPARE(b->value, a->value) ?: OP_COMPARE(a->image, b->image);
}

static void add_images(struct pp_stats *stats, const struct pp_profile *profile)
{
	static const char *const names[] = {
		[PP_IMAGE_NAMED] = "image.partial",   [PP_IMAGE_STRIPPED] = "image.stripped",
		[PP_IMAGE_MISSING] = "image.missing", [PP_IMAGE_CHANGED] = "image.changed",
		[PP_IMAGE_DAMAGED] = "image.damaged", [PP_IMAGE_NAMELESS] = "image.nameless",
	};
	OP_AUTO_FREE uint64_t *unnamed = op_calloc(profile->images.count, sizeof(*unnamed));
	size_t first = stats->list.count;
	uint64_t all = 0;

	op_for_each (count, &profile->pack->counts) {
		uint32_t function = profile->names->places.items[count->location].function;

		if (profile->pack->events.items[count->event].flags & PP_EVENT_COPY)
			continue;
		all += count->samples;
		if (profile->names->functions.items[function].kind >= PP_FUNCTION_BY_ADDRESS)
			unnamed[pp_profile_image(profile, count->location)] += count->samples;
	}
	for (uint32_t image = 0; image < profile->images.count; image++) {
		const struct pp_image_status *status = &profile->names->images.items[image];

		if (unnamed[image])
			op_vec_push(
				&stats->list,
				{ PP_STAT_IMAGE, OP_NONE, image, names[status->state],
				  status->advice ? status->advice : "no symbol covers this code",
				  unnamed[image], all });
	}
	if (stats->list.count > first)
		qsort(stats->list.items + first, stats->list.count - first, sizeof(struct pp_stat),
		      compare_images);
}

static void add_notes(struct pp_stats *stats, const struct op_pack *pack)
{
	struct repeat {
		const char *text;

		uint64_t times;
	};
	OP_AUTO_TABLE(struct repeat) repeats = { 0 };

	op_for_each (note, &pack->notes)
		op_table_row(&repeats, times, { .text = note->text })->times++;
	op_for_each (repeat, &repeats)
		op_vec_push(&stats->list, { PP_STAT_NOTE, OP_NONE, OP_NONE, "note", repeat->text,
					    repeat->times, 0 });
}

struct pp_stats *pp_stats_create(const struct pp_profile *profile)
{
	struct pp_stats *stats = op_new(struct pp_stats);

	for (uint32_t event = 0; event < profile->pack->events.count; event++)
		if (!(profile->pack->events.items[event].flags &
		      (PP_EVENT_SUM | PP_EVENT_COPY | PP_EVENT_IDLE)))
			add_account(stats, profile->pack, event);
	add_account(stats, profile->pack, OP_NONE);
	if (profile->names)
		add_images(stats, profile);
	add_notes(stats, profile->pack);
	return stats;
}

void pp_stats_destroy(struct pp_stats *stats)
{
	if (!stats)
		return;
	op_vec_deinit(&stats->list);
	op_interner_deinit(&stats->strings);
	free(stats);
}
