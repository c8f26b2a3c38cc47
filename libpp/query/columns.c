/* Sorts a profile's counts into columns. */
#include "libpp/query/internal.h"

void pp_note_sampled_cells(struct pp_profile *profile)
{
	const struct op_pack *pack = profile->pack;

	profile->sampled_cells =
		op_calloc((size_t)pack->contexts.count * pack->events.count, sizeof(bool));
	op_for_each (count, &pack->counts)
		profile->sampled_cells[(size_t)count->context * pack->events.count +
				       count->event] |= count->samples != 0;
}

static bool is_sampled(const struct pp_profile *profile, const struct pp_amount *sums, size_t cell)
{
	return sums[cell].samples || (profile->sampled_cells && profile->sampled_cells[cell]);
}

static void find_leaders(struct pp_profile *profile, unsigned merge, const struct pp_amount *sums)
{
	const struct op_pack *pack = profile->pack;
	struct kind {
		const char *name;
		uint64_t unit_mask;
		uint32_t levels;

		uint32_t leader;
	};
	OP_AUTO_TABLE(struct kind) kinds = { 0 };

	for (uint32_t id = 0; id < pack->events.count; id++) {
		const struct op_event_info *event = &pack->events.items[id];
		struct kind kind = { event->name, merge & PP_MERGE_UNIT_MASK ? 0 : event->unit_mask,
				     event->flags & (OP_EVENT_KERNEL | OP_EVENT_USER), id };
		bool sampled = false;

		for (size_t context = 0; !sampled && context < pack->contexts.count; context++)
			sampled = is_sampled(profile, sums, context * pack->events.count + id);
		if (profile->waits.are_shown && profile->waits.leaders.items[id] != OP_NONE)
			op_vec_push(&profile->event_leaders, profile->waits.leaders.items[id]);
		else
			op_vec_push(&profile->event_leaders,
				    sampled ? op_table_row(&kinds, leader, kind)->leader : id);
	}
}

/* Beside those of enum pp_merge: the processes that the recorder set apart unasked. */
#define MERGE_NOTICEABLE (1U << 16)

static struct pp_column column_key(const struct pp_profile *profile, unsigned merge, size_t cell)
{
	const struct op_pack *pack = profile->pack;
	const struct op_context *who = &pack->contexts.items[cell / pack->events.count];

	if (merge & MERGE_NOTICEABLE && who->tid == OP_NOT_SEPARATED)
		merge |= PP_MERGE_TGID;
	return (struct pp_column){
		.event = profile->event_leaders.items[cell % pack->events.count],
		.tgid = merge & PP_MERGE_TGID ? OP_NOT_SEPARATED : who->tgid,
		.tid = merge & (PP_MERGE_TGID | PP_MERGE_TID) ? OP_NOT_SEPARATED : who->tid,
		.cpu = merge & PP_MERGE_CPU ? OP_NOT_SEPARATED : who->cpu,
	};
}

static int compare_columns(const void *left, const void *right)
{
	const struct pp_column *a = left, *b = right;

	return OP_COMPARE(a->event, b->event)	    ?:
		       OP_COMPARE(a->tgid, b->tgid) ?:
		       OP_COMPARE(a->tid, b->tid)   ?:
						      OP_COMPARE(a->cpu, b->cpu);
}

static unsigned list_columns(struct pp_profile *profile, const struct pp_options *options,
			     const struct pp_amount *sums, size_t cell_count)
{
	static const unsigned ways[] = { 0, PP_MERGE_TID, PP_MERGE_TGID, PP_MERGE_TASKS };
	unsigned merge = options->merge | (options->tasks_as_rows ? PP_MERGE_TASKS : 0);
	uint32_t wanted = 0;

	merge |= options->processes_as_columns ? PP_MERGE_TID : MERGE_NOTICEABLE;
	for (size_t way = 0; way < OP_ARRAY_SIZE(ways); way++) {
		merge |= ways[way];
		op_table_clear(&profile->columns);
		for (size_t cell = 0; cell < cell_count; cell++)
			if (is_sampled(profile, sums, cell))
				op_table_id(&profile->columns, comm,
					    column_key(profile, merge, cell));
		wanted = OP_MAX(wanted, profile->columns.count);
		if (!options->max_columns || profile->columns.count <= options->max_columns)
			break;
	}
	if (wanted > profile->columns.count)
		op_notify(
			options->names.notifier, OP_WARNING,
			"%u column groups would not fit, so they are summed; choose some with tgid:, tid: or cpu:, or use --format=csv",
			wanted);
	op_vec_sort(&profile->columns, compare_columns);
	op_table_reindex(&profile->columns, sizeof(struct pp_column),
			 offsetof(struct pp_column, comm));
	return merge;
}

void pp_make_columns(struct pp_profile *profile, const struct pp_options *options)
{
	const struct op_pack *pack = profile->pack;
	size_t cell_count = (size_t)pack->contexts.count * pack->events.count;
	OP_AUTO_FREE struct pp_amount *sums = op_calloc(cell_count, sizeof(*sums));

	op_for_each (count, &pack->counts)
		pp_amount_add(&sums[(size_t)count->context * pack->events.count + count->event],
			      pp_amount_of(count));
	find_leaders(profile, options->merge, sums);

	unsigned merge = list_columns(profile, options, sums, cell_count);
	OP_AUTO_FREE uint64_t *most = op_calloc(profile->columns.count, sizeof(*most));

	for (size_t cell = 0; cell < cell_count; cell++) {
		uint32_t id =
			op_table_find(&profile->columns, comm, column_key(profile, merge, cell));
		const char *comm = pack->contexts.items[cell / pack->events.count].comm;

		op_vec_push(&profile->column_index, id);
		if (!sums[cell].samples)
			continue;
		struct pp_column *column = &profile->columns.items[id];

		pp_amount_add(&column->total, sums[cell]);
		if (sums[cell].samples > most[id]) {
			most[id] = sums[cell].samples;
			column->comm = comm;
		}
	}
	for (uint32_t id = 0; id < profile->columns.count; id++)
		op_vec_push(&profile->identity.columns, id);
}

struct pp_amount pp_profile_event_total(const struct pp_profile *profile, uint32_t column)
{
	const struct op_event_info *events = profile->pack->events.items;
	uint32_t event = profile->columns.items[column].event;
	struct pp_amount total = { 0 };

	op_for_each (other, &profile->columns)
		if (other->event == event ||
		    (pp_is_wait(&events[event]) && pp_is_wait(&events[other->event])))
			pp_amount_add(&total, other->total);
	return total;
}
