/* operf's command line. What it shares with opcontrol is read by the same table of settings. */
#ifndef OPERF_OPTIONS_H
#define OPERF_OPTIONS_H

#include "daemon/source/target.h"
#include "libop/control/settings.h"

struct operf_options {
	struct op_settings settings;
	/* With a command and another target, that target is sampled while the command runs. */
	struct opd_target target;
	const char *const *command; /* within argv; NULL if there is none */
	bool append;
	bool lazy;
	bool verbose;
	bool answered; /* help or the version was printed, and there is no more to do */
};

/* `options` starts zeroed, and its settings are the caller's to release, even after an error. */
OP_MUST_CHECK struct op_error *operf_options_parse(int argc, char **argv,
						   struct operf_options *options);

#endif
