#include "libop/store/remap.h"

#include "libop/base/clock.h"
#include "libop/store/process.h"
#include "libop/store/span.h"

/* In a map of ids. */
#define UNMAPPED OP_NONE
#define LEFT_OUT (OP_NONE - 1)

uint32_t *op_id_map_create(size_t count)
{
	return memset(op_realloc(NULL, count + 1, sizeof(uint32_t)), 0xff,
		      count * sizeof(uint32_t));
}

/* The one window grows with each pack that is merged. */
static uint32_t widen_only_window(struct op_pack *pack, struct op_span span)
{
	if (pack->windows.count != 1)
		return op_pack_window(pack, span);
	pack->windows.items[0] = op_span_hull(pack->windows.items[0], span);
	op_table_reindex(&pack->windows, sizeof(span), sizeof(span));
	return 0;
}

uint32_t op_merger_window(struct op_merger *merger, uint32_t window)
{
	uint64_t grain_ns = merger->selection.window_ns;
	uint32_t *id = &merger->windows[window];

	if (*id != UNMAPPED)
		return *id;
	if (grain_ns == OP_ONE_WINDOW)
		return *id = widen_only_window(merger->into, merger->taken);
	return *id = op_pack_window(merger->into,
				    op_span_round(merger->from->windows.items[window], grain_ns));
}

uint32_t op_merger_context(struct op_merger *merger, uint32_t context)
{
	uint32_t *id = &merger->contexts[context];

	if (*id != UNMAPPED)
		return *id;
	struct op_context who = merger->from->contexts.items[context];

	if (merger->selection.sums_processes)
		op_context_leave_process(&merger->into->strings, &who);
	return *id = op_pack_context(merger->into, &who);
}

uint32_t op_merger_image(struct op_merger *merger, uint32_t image)
{
	uint32_t *id = &merger->images[image];

	if (*id == UNMAPPED)
		*id = op_pack_image(merger->into, &merger->from->images.items[image]);
	return *id;
}

bool op_merger_knows_image(struct op_merger *merger, uint32_t image)
{
	struct op_image key = merger->from->images.items[image];

	if (merger->images[image] != UNMAPPED)
		return true;
	key.name = op_intern(&merger->into->strings, key.name);
	key.extra = op_extra_intern(&merger->into->strings, key.extra);
	return op_table_find(&merger->into->images, build_id, key) != OP_NONE;
}

bool op_merger_wants_window(const struct op_merger *merger, uint32_t window)
{
	return merger->windows[window] != LEFT_OUT;
}

bool op_merger_wants_event(const struct op_merger *merger, uint32_t event)
{
	return merger->events[event] != LEFT_OUT;
}

bool op_merger_wants_key(struct op_merger *merger, uint32_t event, uint32_t context, uint32_t image)
{
	const struct op_selection *selection = &merger->selection;

	if (!op_merger_wants_event(merger, event))
		return false;
	if (!selection->wants_count)
		return true;
	uint32_t known = merger->verdicts.count;
	uint32_t id = op_table_id(&merger->verdicts, wanted, { context, image, false });

	if (id == known)
		merger->verdicts.items[id].wanted = selection->wants_count(
			selection->context, &merger->from->contexts.items[context],
			&merger->from->images.items[image]);
	return merger->verdicts.items[id].wanted;
}

bool op_merger_wants(struct op_merger *merger, uint32_t window, uint32_t event, uint32_t context,
		     uint32_t image)
{
	return op_merger_wants_window(merger, window) &&
	       op_merger_wants_key(merger, event, context, image);
}

void op_merger_load(struct op_merger *merger, struct op_load row, struct op_pack *target)
{
	struct op_span second = { row.wall_second * OP_SECOND, (row.wall_second + 1) * OP_SECOND };

	row.event = merger->events[row.event];
	if (!op_selection_takes_load(&merger->selection) || row.event == LEFT_OUT ||
	    (!merger->takes_all_time &&
	     (!merger->taken.end_wall_ns || !op_span_meets(second, merger->taken))))
		return;
	row.context = op_merger_context(merger, row.context);
	op_pack_load(target, &row);
}

static void select_windows(struct op_merger *merger)
{
	merger->takes_all_time = true;
	for (uint32_t id = 0; id < merger->from->windows.count; id++) {
		struct op_span window = merger->from->windows.items[id];

		if (op_span_meets(window, merger->selection.span)) {
			merger->taken = op_span_hull(merger->taken, window);
		} else {
			merger->windows[id] = LEFT_OUT;
			merger->takes_all_time = false;
		}
	}
	if (merger->selection.step_ns)
		merger->taken = op_span_cut(merger->taken, merger->selection.span);
}

/* Coverage is cut to what was asked for, widened to the windows that were taken whole. */
static void merge_coverage(struct op_merger *merger)
{
	struct op_span limit = merger->selection.span;

	if (!limit.end_wall_ns)
		limit.end_wall_ns = UINT64_MAX;
	limit = op_span_hull(limit, merger->taken);
	op_for_each (span, &merger->from->coverage)
		if (op_span_meets(*span, limit))
			op_pack_cover(
				merger->into,
				(struct op_span){ OP_MAX(span->start_wall_ns, limit.start_wall_ns),
						  OP_MIN(span->end_wall_ns, limit.end_wall_ns) });
}

static void merge_account(struct op_merger *merger)
{
	op_for_each (tally, &merger->from->account) {
		struct op_tally row = *tally;

		if (row.event != OP_NONE)
			row.event = merger->events[row.event];
		if (row.event == LEFT_OUT || merger->windows[row.window] == LEFT_OUT)
			continue;
		row.window = op_merger_window(merger, row.window);
		op_pack_tally(merger->into, &row);
	}
}

void op_merger_init(struct op_merger *merger, struct op_pack *into, const struct op_pack *from,
		    const struct op_selection *selection)
{
	*merger = (struct op_merger){ .into = into,
				      .from = from,
				      .windows = op_id_map_create(from->windows.count),
				      .events = op_id_map_create(from->events.count),
				      .contexts = op_id_map_create(from->contexts.count),
				      .images = op_id_map_create(from->images.count) };
	if (selection)
		merger->selection = *selection;
	selection = &merger->selection;
	select_windows(merger);
	for (uint32_t id = 0; id < from->events.count; id++) {
		const struct op_event_info *event = &from->events.items[id];
		bool wanted = !selection->wants_event ||
			      selection->wants_event(selection->context, event);

		merger->events[id] = wanted ? op_pack_event(into, event) : LEFT_OUT;
	}
	merge_coverage(merger);
	merge_account(merger);
	op_for_each (note, &from->notes)
		if (merger->windows[note->window] != LEFT_OUT)
			op_pack_note(into, op_merger_window(merger, note->window), note->text);
	op_for_each (fact, &from->facts)
		op_pack_set_fact(into, fact->key, fact->value);
}

void op_merger_deinit(struct op_merger *merger)
{
	free(merger->windows);
	free(merger->events);
	free(merger->contexts);
	free(merger->images);
	op_table_deinit(&merger->verdicts);
}
