/*
 * What a command acts on: a settings file, a session folder, and that folder's daemon.
 *
 * The user's daemonrc describes the daemon that runs in the folder that it names, so changes wait
 * in daemonrc_new while there is one. A file named by --config, ours or that of the daemon that we
 * find, is changed in place: that is where its next daemon will look.
 *
 * Only --system, or --config with its file, reaches the service. Any other command that comes upon
 * its folder may look and dump, and is refused the rest.
 */
#ifndef OPCONTROL_STATE_H
#define OPCONTROL_STATE_H

#include "libop/control/client.h"
#include "opcontrol/opcontrol/arguments.h"

struct daemon {
	bool alive;
	struct op_answer status;
	struct op_settings settings;
};

struct state {
	char *path; /* of the settings file */
	char *pending_path; /* of daemonrc_new; NULL for a file that is changed in place */
	char *text; /* of the newer of the two */
	bool has_pending;
	int lock_fd;
	struct op_settings settings; /* for the next daemon: the stored ones, and the command's */

	bool is_service;
	char *session_dir;
	struct daemon daemon;
	/* The folder that the stored settings name, if the command leaves a live daemon there. */
	char *left_dir;
};

/* `ret` starts as STATE_INIT, and needs deinit even on failure. */
#define STATE_INIT            \
	{                     \
		.lock_fd = -1 \
	}
OP_MUST_CHECK struct op_error *state_load(const struct arguments *arguments, struct state *ret);
void state_deinit(struct state *state);

/* Stores `settings` for the next daemon, while one is running. */
OP_MUST_CHECK struct op_error *state_store_pending(struct state *state);
/* Stores `settings`, and leaves nothing pending. */
OP_MUST_CHECK struct op_error *state_store_current(struct state *state);
/* Makes the user's daemonrc name the folder of the live daemon. */
OP_MUST_CHECK struct op_error *state_store_daemon(struct state *state);

#endif
