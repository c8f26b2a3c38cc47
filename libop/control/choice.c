#include "libop/control/choice.h"

#include <sys/stat.h>

#include "libop/base/text.h"
#include "libop/control/client.h"
#include "libop/control/daemonrc.h"
#include "libop/control/options.h"
#include "libop/control/service.h"

bool op_session_dir_holds(const char *session_dir, const struct op_string_vec *sessions)
{
	OP_AUTO_FREE char *socket_path = op_asprintf("%s/" OP_CONTROL_SOCKET, session_dir);
	OP_AUTO_STRINGS names = { 0 };
	OP_AUTO(op_error) *error = op_session_list(session_dir, &names);

	if (!error && !access(socket_path, F_OK))
		op_vec_push(&names, op_strdup(OP_CURRENT_SESSION));
	op_for_each (name, &names)
		if (sessions->count ? op_glob_matches_any(sessions, *name) :
				      !strcmp(*name, OP_CURRENT_SESSION))
			return true;
	return false;
}

static bool is_private(const char *session_dir)
{
	OP_AUTO_FREE char *samples = op_asprintf("%s/samples", session_dir);

	return access(samples, R_OK) && errno == EACCES;
}

/* The folder of the user's own daemon, if it holds the sessions, or NULL. */
static char *find_daemons_folder(const struct op_string_vec *sessions)
{
	OP_AUTO_FREE char *config_path = op_daemonrc_of_user();
	OP_AUTO_FREE char *stored = NULL;

	if (config_path)
		op_error_destroy(op_daemonrc_session_dir(config_path, &stored));
	if (stored && op_session_dir_holds(stored, sessions))
		return op_steal(stored);
	return op_session_dir_holds(OP_DEFAULT_SESSION_DIR, sessions) ?
		       op_strdup(OP_DEFAULT_SESSION_DIR) :
		       NULL;
}

static char *find_local_folder(void)
{
	struct stat status;

	return !stat(OP_LOCAL_SESSION_DIR, &status) && S_ISDIR(status.st_mode) ?
		       realpath(OP_LOCAL_SESSION_DIR, NULL) :
		       NULL;
}

char *op_session_dir_choose(const struct op_string_vec *sessions, struct op_notifier notifier)
{
	OP_AUTO_FREE char *local = find_local_folder();
	OP_AUTO_FREE char *daemons = find_daemons_folder(sessions);
	OP_AUTO_FREE char *history = NULL;
	const char *own = local ? local : daemons;

	op_error_destroy(op_service_history(&history));

	bool has_history = history && op_session_dir_holds(history, sessions);

	/* A folder that is refused has more to tell than one that is empty. */
	if (!own)
		return op_strdup(has_history || (history && is_private(history)) ?
					 history :
					 OP_DEFAULT_SESSION_DIR);
	if (daemons && !op_same_path(daemons, own) && !(history && op_same_path(daemons, history)))
		op_notify(notifier, OP_INFO,
			  "reading ./" OP_LOCAL_SESSION_DIR
			  ", and not opcontrol's profile; --session-dir=%s reads that",
			  daemons);
	if (has_history && !op_same_path(history, own))
		op_notify(
			notifier, OP_INFO,
			"reading the profile in %s, and not the service's history; --system reads that",
			own);
	return op_strdup(own);
}
