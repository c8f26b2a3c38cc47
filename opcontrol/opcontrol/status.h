/* opcontrol --status: OProfile's lines, and then ours. */
#ifndef OPCONTROL_STATUS_H
#define OPCONTROL_STATUS_H

#include "opcontrol/opcontrol/state.h"

/* Shows the settings of the live daemon, or else those that the next one will have. */
void status_print(const struct state *state);

#endif
