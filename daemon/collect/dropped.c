#include "daemon/collect/dropped.h"

static void copy_tally(struct op_pack *into, uint32_t window, const struct op_pack *from,
		       struct op_tally tally)
{
	tally.window = window;
	if (tally.event != OP_NONE)
		tally.event = op_pack_event(into, &from->events.items[tally.event]);
	op_pack_tally(into, &tally);
}

static void copy_notes(struct op_pack *into, uint32_t window, const struct op_pack *from)
{
	op_for_each (note, &from->notes)
		op_pack_note(into, window, note->text);
}

static void copy_coverage(struct op_pack *into, const struct op_pack *from)
{
	op_for_each (span, &from->coverage)
		op_pack_cover(into, *span);
}

void opd_dropped_add(struct op_pack **dropped, const struct op_pack *lost, enum op_counter reason)
{
	if (!lost->windows.count && !lost->coverage.count)
		return;
	if (!*dropped)
		*dropped = op_pack_create();
	copy_coverage(*dropped, lost);
	if (!lost->windows.count)
		return;
	if (!(*dropped)->windows.count)
		op_pack_window(*dropped, lost->windows.items[0]);

	struct op_span *span = (*dropped)->windows.items;

	op_for_each (window, &lost->windows) {
		span->start_wall_ns = OP_MIN(span->start_wall_ns, window->start_wall_ns);
		span->end_wall_ns = OP_MAX(span->end_wall_ns, window->end_wall_ns);
	}
	op_for_each (row, &lost->account) {
		struct op_tally tally = *row;
		enum op_counter_class class = op_counter_class(tally.counter);

		if (tally.counter == OP_STORED)
			tally.counter = reason;
		/* Those two describe stored samples. */
		if (class != OP_CLASS_UNKNOWN && class != OP_CLASS_STACK &&
		    class != OP_CLASS_SCRIPT)
			copy_tally(*dropped, 0, lost, tally);
	}
	copy_notes(*dropped, 0, lost);
}

void opd_dropped_move(struct op_pack **dropped, struct op_pack *into)
{
	OP_AUTO(op_pack) *owed = op_steal(*dropped);

	if (!owed)
		return;
	copy_coverage(into, owed);
	if (!owed->windows.count)
		return;

	uint32_t window = op_pack_window(into, owed->windows.items[0]);

	op_for_each (tally, &owed->account)
		copy_tally(into, window, owed, *tally);
	copy_notes(into, window, owed);
}
