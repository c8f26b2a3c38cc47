/* Running our other commands, which lie beside this one wherever the prefix has been moved. */
#ifndef OPCONTROL_LAUNCH_H
#define OPCONTROL_LAUNCH_H

#include "opcontrol/opcontrol/state.h"

/* The failure of a command that has told the user why. */
#define ERROR_TOLD (-1)

/* Starts oprofiled, paused, with the state's settings, and returns once it listens. */
OP_MUST_CHECK struct op_error *launch_daemon(const struct arguments *arguments,
					     const struct state *state);
OP_MUST_CHECK struct op_error *launch_ophelp(void);

#endif
