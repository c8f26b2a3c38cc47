/* In place of the full-screen view, in a build without ncurses. */
#include "opcontrol/optop/display.h"

bool optop_can_browse(struct op_notifier notifier)
{
	if (isatty(STDOUT_FILENO))
		op_notify(notifier, OP_INFO,
			  "the full-screen view needs a build with ncurses, so this is plain text");
	return false;
}

struct op_error *optop_browse(const struct optop_display *display)
{
	return optop_print(display);
}
