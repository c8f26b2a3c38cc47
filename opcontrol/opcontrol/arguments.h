/* opcontrol's command line: at most one action, as an option or a plain verb, and any settings. */
#ifndef OPCONTROL_ARGUMENTS_H
#define OPCONTROL_ARGUMENTS_H

#include "libop/control/options.h"

enum action {
	ACTION_NONE,
	ACTION_START,
	ACTION_START_DAEMON,
	ACTION_DUMP,
	ACTION_STOP,
	ACTION_SHUTDOWN,
	ACTION_RESET,
	ACTION_SAVE,
	ACTION_STATUS,
	ACTION_CHECK,
	ACTION_SETUP,
	ACTION_LIST_EVENTS,
	ACTION_INIT,
	ACTION_DEINIT,
	ACTION_VERSION,
	ACTION_HELP,
	ACTION_COUNT
};

struct arguments {
	enum action action;
	char *save_name;
	char *config_path; /* from --config or --system, or NULL */
	bool verbose;
	struct op_setting_options options;
};

/* Prints the help if that is the action. `ret` starts zeroed, and needs deinit even on failure. */
OP_MUST_CHECK struct op_error *arguments_parse(int argc, char **argv, struct arguments *ret);
void arguments_deinit(struct arguments *arguments);

/* Whether the action stores the settings that come with it. */
bool action_stores(enum action action);

#endif
