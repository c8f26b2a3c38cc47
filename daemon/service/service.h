/*
 * The daemon's worker: a sampler, a recorder and a control socket over one session folder, and the
 * loop that serves them. The loop blocks in poll() alone.
 */
#ifndef OPD_SERVICE_SERVICE_H
#define OPD_SERVICE_SERVICE_H

#include "daemon/service/log.h"
#include "daemon/service/worker.h"
#include "libop/control/settings.h"

/* All that this points to outlives the service. */
struct opd_service_options {
	const struct op_settings *settings;
	const char *config_path; /* where the settings came from, or NULL */
	bool is_operators; /* the operator's service, as libop/control/service.h has it */
	bool paused;
	bool verbose;
	struct op_notifier greeting; /* hears the notices of start-up, if that succeeds */
	struct op_notifier echo; /* hears all that is logged */

	/* opd_daemon_create() fills these in. */
	struct opd_target target;
	const struct op_event_list *events;
	struct opd_log *earlier_notices;
};

struct opd_service;

/* Confines the worker, which must have no other thread. */
OP_MUST_CHECK struct op_error *opd_service_create(const struct opd_service_options *options,
						  const struct opd_worker *worker,
						  struct opd_service **ret);
void opd_service_destroy(struct opd_service *service);
OP_DEFINE_AUTO(opd_service)

/* Serves until told to end, then seals the session. */
OP_MUST_CHECK struct op_error *opd_service_run(struct opd_service *service);

#endif
