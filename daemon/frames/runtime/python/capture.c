/* The walk of walk.h, from outside the process. */
#define OPD_LATE_CAPTURE state
#include "daemon/frames/runtime/late.h"
#include "daemon/frames/runtime/python/python.h"

static bool is_sampled_thread(struct opd_late_state *state, uint64_t thread)
{
	return opd_late_is_thread(state,
				  opd_peek(thread + opd_python_layout(state->vm)->thread_id));
}

#define recall_thread(state) ((state)->thread_hint)
#define remember_thread(state, thread) ((state)->thread_hint = (thread))
#include "daemon/frames/runtime/python/walk.h"

void opd_python_capture(struct opd_late_state *state)
{
	struct walk walk = { 0 };

	begin_walk(state, &walk);
	for (int turn = 0; turn < OPD_MAX_TURNS; turn++)
		if (!walk_turn(state, &walk))
			return;
	state->capture.is_cut = true;
}

bool opd_python_capture_code(struct opd_late_state *state, uint64_t address)
{
	struct opd_python_item *item = append_item(state, OPD_PYTHON_NAMED_FRAME, address);
	struct walk walk = { 0 };

	if (!read_code(state, &walk, address) || !(walk.code.stamp & 1))
		return false;
	item->stamp = walk.code.stamp;
	return append_names(state, &walk);
}
