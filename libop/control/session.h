/* Taking a session folder for writing, as the daemon does, and as opcontrol does without one. */
#ifndef OP_CONTROL_SESSION_H
#define OP_CONTROL_SESSION_H

#include "libop/control/service.h"
#include "libop/control/settings.h"

/* `ret` borrows from the settings. */
OP_MUST_CHECK struct op_error *op_session_options(const struct op_settings *settings,
						  struct op_notifier notifier,
						  struct op_writer_options *ret);
/*
 * As op_session_open(), but a live daemon is named as one, and any other holder of the lock is
 * given a moment: a daemon that was killed keeps it until the kernel has closed its events.
 */
OP_MUST_CHECK struct op_error *op_session_acquire(const struct op_writer_options *options,
						  const char *service_config,
						  struct op_writer **ret);

#endif
