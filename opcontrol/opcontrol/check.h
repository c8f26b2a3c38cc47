/* Holding the settings that a command gives against this machine, before they are stored. */
#ifndef OPCONTROL_CHECK_H
#define OPCONTROL_CHECK_H

#include "libop/control/settings.h"

/* Checks the settings in `given`. The notifier hears what an event falls back to. */
OP_MUST_CHECK struct op_error *check_settings(struct op_settings *settings, uint32_t given,
					      struct op_notifier notifier);

#endif
