/*
 * What the workers of optrace and opimport share. Such a worker must lock its session before it is
 * confined, and so before it knows that its input is any good. A folder that was made for a run
 * that never began is emptied again; only the supervisor can then remove it.
 */
#ifndef OPCONTROL_COMMON_SESSION_H
#define OPCONTROL_COMMON_SESSION_H

#include <linux/capability.h>

#include "daemon/service/supervisor.h"
#include "libop/store/writer.h"

/* For a session that lies in another user's folder. */
#define OP_SESSION_CAPABILITIES (OP_CAPABILITY(CAP_DAC_OVERRIDE) | OP_CAPABILITY(CAP_FOWNER))

/* Starts zeroed. */
struct op_early_session {
	struct op_writer *writer; /* NULL without a folder */
	bool is_needless;
};

/*
 * Locks the folder, if there is one, and confines the worker to it and to what `confinement` adds.
 */
OP_MUST_CHECK struct op_error *op_early_session_init(struct op_early_session *session,
						     const char *session_dir,
						     const struct opd_worker *worker,
						     struct op_confinement confinement,
						     struct op_notifier notifier);
void op_early_session_deinit(struct op_early_session *session);
/* Comes before any use of the writer. */
OP_MUST_CHECK struct op_error *op_early_session_use(struct op_early_session *session);

/* A confined worker is bound to the very folder that it opened. Whether that has been removed. */
bool op_early_session_is_lost(const struct op_early_session *session,
			      const struct opd_worker *worker);

/* An opener that is a proxy for files, and grants no event that takes samples. */
struct opd_opener op_tool_opener(bool (*is_input)(const void *context, const char *real_path),
				 const void *context);

#endif
