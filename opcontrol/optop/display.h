/* The two ways to show a feed. Each runs on a thread of its own until it has nothing more to do. */
#ifndef OPTOP_DISPLAY_H
#define OPTOP_DISPLAY_H

#include <signal.h>

#include "daemon/service/worker.h"
#include "opcontrol/optop/feed.h"
#include "opcontrol/optop/options.h"

struct optop_display {
	const struct optop_options *options;
	const struct opd_worker *worker;
	struct optop_feed *feed;
	struct optop_search search;
};

/* A table on standard output for each refresh. A closed pipe ends it, and is no error. */
OP_MUST_CHECK struct op_error *optop_print(const struct optop_display *display);

/* The full-screen view needs these blocked in every thread. */
static inline void optop_terminal_signals(sigset_t *ret)
{
	sigemptyset(ret);
	sigaddset(ret, SIGWINCH);
	sigaddset(ret, SIGTSTP);
	sigaddset(ret, SIGCONT);
}

/* Whether that view can be had. If so, the locale has been set. */
bool optop_can_browse(struct op_notifier notifier);
/* The full-screen view, until the user quits or the feed is closing. */
OP_MUST_CHECK struct op_error *optop_browse(const struct optop_display *display);

#endif
