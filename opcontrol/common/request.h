/*
 * The command line that operf and optop share: what to sample, and how. What they share with
 * opcontrol too is read by the same table of settings.
 */
#ifndef OPCONTROL_COMMON_REQUEST_H
#define OPCONTROL_COMMON_REQUEST_H

#include <popt.h>

#include "daemon/source/perf/target.h"
#include "libop/control/settings.h"

struct op_request {
	struct op_settings settings;
	/* With a command and another target, that target is sampled while the command runs. */
	struct opd_target target;
	const char *const *command; /* within argv; NULL if there is none */
	bool with_arguments; /* store the command's, and not only its name */
	bool has_depth; /* -g or --callgraph was given, if only as 0 */
	bool answered; /* help or the version was printed, and there is no more to do */
};

/* The `val` of a command's own option whose long name is that of a setting. */
#define OP_REQUEST_SETTING(index) (500 + (index))

struct op_request_command {
	/* The command's own. They may not use -p -s -e -F -g -k -v -h -u, or a `val` above 999. */
	const struct poptOption *options;
	/* Gets those of them that are no setting. `value` may be NULL, and is good for the call. */
	struct op_error *(*take)(void *context, int val, const char *value);
	/* May rewrite the words before they are read; or NULL. */
	void (*settle)(const char **words);
	void *context;
	const char *usage;
};

/*
 * `request` starts zeroed, and its settings are the caller's to release, even after an error. With
 * no target and no command, its target is OPD_TARGET_COMMAND.
 */
OP_MUST_CHECK struct op_error *op_request_parse(int argc, char **argv,
						const struct op_request_command *command,
						struct op_request *request);

/* Sets a path among the settings, which may not be empty. */
OP_MUST_CHECK struct op_error *op_request_set_path(char **field, const char *option,
						   const char *value);

#endif
