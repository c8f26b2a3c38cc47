#include "libop/store/seconds.h"

#include "libop/base/clock.h"
#include "libop/store/span.h"

static const struct op_image no_image = { .name = "" };

static bool is_too_coarse(struct op_span window, const struct op_selection *selection)
{
	struct op_span wanted = op_span_cut(window, selection->span);

	return wanted.end_wall_ns && (op_span_length(wanted) < op_span_length(window) ||
				      window.start_wall_ns / selection->step_ns !=
					      (window.end_wall_ns - 1) / selection->step_ns);
}

static void sum_by_event(void *context, const struct op_load_vec *rows)
{
	uint64_t *samples = context;

	op_for_each (row, rows)
		samples[row->event] += row->samples;
}

static bool is_whole(const struct op_part *part, const struct op_selection *selection)
{
	const struct op_pack *tables = part->tables;
	OP_AUTO_FREE uint64_t *samples = op_calloc(tables->events.count + 1, sizeof(*samples));
	/* The counts stand in for a load that is damaged. */
	struct op_visitor visitor = { .load = sum_by_event, .context = samples };

	if (!op_part_visit(part, OP_SECTION_LOAD, &visitor))
		return false;
	for (uint32_t event = 0; event < tables->events.count; event++)
		if (samples[event] != op_pack_total(tables, event, OP_STORED) &&
		    (!selection->wants_event ||
		     selection->wants_event(selection->context, &tables->events.items[event])))
			return false;
	return true;
}

bool op_seconds_serve(const struct op_part *part, const struct op_selection *selection)
{
	if (!selection->step_ns ||
	    (!part->has_load && op_pack_total(part->tables, OP_NONE, OP_STORED)))
		return false;
	op_for_each (window, &part->tables->windows)
		if (is_too_coarse(*window, selection))
			return is_whole(part, selection);
	return false;
}

struct taker {
	struct op_merger *merger;
	uint32_t location;
	uint32_t only_window; /* or OP_NONE */
};

static void take_row(const struct taker *taker, const struct op_load *row, struct op_span second)
{
	struct op_merger *merger = taker->merger;
	struct op_pack *pack = merger->into;
	struct op_span step = op_span_round(second, merger->selection.step_ns);

	op_pack_count(pack,
		      &(struct op_count){
			      .window = taker->only_window == OP_NONE ? op_pack_window(pack, step) :
									taker->only_window,
			      .event = merger->events[row->event],
			      .context = op_merger_context(merger, row->context),
			      .location = taker->location,
			      .callers = OP_STACK_UNRECORDED,
			      .samples = row->samples,
			      .period = row->period,
		      });
}

static void take_rows(void *context, const struct op_load_vec *rows)
{
	const struct taker *taker = context;
	struct op_merger *merger = taker->merger;
	const struct op_selection *selection = &merger->selection;
	uint32_t judged = OP_NONE;
	bool is_wanted = true;

	op_for_each (row, rows) {
		struct op_span second = { row->wall_second * OP_SECOND,
					  (row->wall_second + 1) * OP_SECOND };

		if (!op_span_meets(second, selection->span) ||
		    !op_merger_wants_event(merger, row->event))
			continue;
		if (selection->wants_count && row->context != judged)
			is_wanted = selection->wants_count(
				selection->context, &merger->from->contexts.items[row->context],
				&no_image);
		judged = row->context;
		if (is_wanted)
			take_row(taker, row, second);
	}
}

void op_seconds_read(const struct op_part *part, struct op_merger *merger)
{
	uint32_t image = op_pack_image(merger->into, &no_image);
	struct taker taker = { merger, op_pack_location(merger->into, image, 0), OP_NONE };

	for (uint32_t id = 0; id < part->tables->windows.count; id++)
		if (merger->selection.window_ns == OP_ONE_WINDOW &&
		    op_merger_wants_window(merger, id))
			taker.only_window = op_merger_window(merger, id);
	op_part_visit(part, OP_SECTION_LOAD,
		      &(struct op_visitor){ .span = merger->selection.span,
					    .load = take_rows,
					    .context = &taker });
}
