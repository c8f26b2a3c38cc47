/* The walk of walk.h, from outside the process. */
#define OPD_LATE_CAPTURE state
#include "daemon/frames/runtime/late.h"
#include "daemon/frames/runtime/php/php.h"
#include "daemon/frames/runtime/php/walk.h"

void opd_php_capture(struct opd_late_state *state)
{
	struct walk walk = { 0 };

	begin_walk(state, &walk);
	for (int turn = 0; turn < OPD_MAX_TURNS; turn++)
		if (!walk_turn(state, &walk))
			return;
	state->capture.is_cut = true;
}

bool opd_php_capture_names(struct opd_late_state *state, struct opd_php_item *item)
{
	struct opd_php_item now = { .function = item->function };
	struct function function;

	now.flags = read_function(state, &now, &function);
	if (now.flags & ~(uint32_t)OPD_PHP_BUILT_IN || (item->code && item->code != now.code))
		return false;
	/* With no stamp to compare, only what PHP never frees can be trusted. */
	if (item->stamp ? item->stamp != now.stamp : function.is_temporary)
		return false;
	item->code = now.code;
	item->stamp = now.stamp;
	item->flags |= now.flags;
	return append_names(state, &function);
}
