/* optop's worker. One thread drains the rings, and another shows the samples. */
#ifndef OPTOP_WORKER_H
#define OPTOP_WORKER_H

#include <termios.h>

#include "opcontrol/common/run.h"
#include "opcontrol/optop/display.h"

struct optop {
	struct optop_options options;
	struct op_run run;
	char *session_dir; /* holds only what names the images */
	bool browses;
	struct termios
		modes; /* as the terminal was found; a worker that is killed leaves its own */
};

/* Its first order ends the sampling, and its second the display. So does the user, by quitting. */
OP_MUST_CHECK struct op_error *optop_work(void *top, const struct opd_worker *worker);

#endif
