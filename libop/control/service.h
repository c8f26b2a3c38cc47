/*
 * The operator's service, and what keeps everybody else out of its history.
 *
 * The service is the daemon that has the system's settings, or that a service manager runs with a
 * settings file. It marks its session folder with a file that names those settings, and nothing
 * records into a marked folder without them. OProfile's default folder belongs to plain opcontrol,
 * so a service that is told to use that one takes a folder inside it.
 *
 * The first release kept the history in the default folder itself. The first writer to come to
 * either folder moves it, and until then it is read where it lies.
 */
#ifndef OP_CONTROL_SERVICE_H
#define OP_CONTROL_SERVICE_H

#include "libop/control/settings.h"
#include "libop/store/reader.h"
#include "libop/store/writer.h"

#define OP_SERVICE_SUBDIR "system"
#define OP_SERVICE_SESSION_DIR OP_DEFAULT_SESSION_DIR "/" OP_SERVICE_SUBDIR

/* The service's settings file, which need not exist. The caller frees it. */
char *op_service_config(void);
/* Where the service's history is to be read. The caller frees it. */
OP_MUST_CHECK struct op_error *op_service_history(char **ret_dir);
/* The folder that the service takes when its settings name `session_dir`. */
const char *op_service_folder(const char *session_dir);
/* Makes the service's settings name that folder. */
void op_service_settle_folder(struct op_settings *settings);
/* Whether a daemon with this settings file, which names `session_dir`, is the service. */
bool op_service_is_run_by(const char *config_path, const char *session_dir);
/* Whether this is the default folder, with what the first release left there. */
bool op_service_history_may_be_in(const char *session_dir);

/* Fails with EPERM, and says what to do instead, if the folder is the service's. */
OP_MUST_CHECK struct op_error *op_service_guard(const char *session_dir);

/*
 * As op_writer_create(), with all of the above. `service_config` is the settings file if the
 * service is the writer, and otherwise NULL.
 */
OP_MUST_CHECK struct op_error *op_session_open(const struct op_writer_options *options,
					       const char *service_config, struct op_writer **ret);

/* No bounds, and the session stays readable by whoever may read it now. */
struct op_writer_options op_session_options_as_found(const char *session_dir,
						     struct op_notifier notifier);

#endif
