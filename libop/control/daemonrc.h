/*
 * The settings file: KEY=value lines with OProfile's keys, as a shell would take them but never
 * run by one. Keys are in either case; a later line wins. Rewriting a file keeps its comments and
 * the lines that this release does not know.
 */
#ifndef OP_CONTROL_DAEMONRC_H
#define OP_CONTROL_DAEMONRC_H

#include "libop/control/settings.h"

#define OP_SYSTEM_DAEMONRC OP_SYSCONFDIR "/oprofile/daemonrc"
#define OP_DAEMONRC_MAX_SIZE (1 << 20)

struct op_daemonrc_options {
	const char *path; /* for messages */
	uint32_t skipped; /* settings that are about to be replaced, and need not be right */
	/* A bad line of these is only a warning; so, if there are any, is a line of no setting. */
	uint32_t tolerated;
	struct op_notifier notifier;
};

/* Reads the file's text, which the caller frees. Fails with ENOENT if there is none. */
OP_MUST_CHECK struct op_error *op_daemonrc_read(const char *path, char **ret);
/* `ret` starts at the defaults. */
OP_MUST_CHECK struct op_error *op_daemonrc_parse(const struct op_daemonrc_options *options,
						 const char *text, struct op_settings *ret);
/*
 * The session folder that a text or a file names, whatever else it holds. No file is an empty one.
 */
OP_MUST_CHECK struct op_error *op_daemonrc_parse_session_dir(const char *path, const char *text,
							     char **ret);
OP_MUST_CHECK struct op_error *op_daemonrc_session_dir(const char *path, char **ret);
/* The path of ~/.oprofile/daemonrc, which the caller frees, or NULL if there is no home. */
char *op_daemonrc_of_user(void);
/* `old_text` changed to hold `settings`. The caller frees it. */
char *op_daemonrc_format(const char *old_text, const struct op_settings *settings);

#endif
