/* The process that is known as the daemon: it takes the signals, and keeps a worker alive. */
#ifndef OPD_SERVICE_DAEMON_H
#define OPD_SERVICE_DAEMON_H

#include "daemon/service/service.h"

struct opd_daemon;

/*
 * Takes over the process: its privileges, signals and limits. There must be no other thread.
 * Returns once the worker is ready. With `detaches`, that one has let go of the terminal.
 */
OP_MUST_CHECK struct op_error *opd_daemon_create(const struct opd_service_options *options,
						 bool detaches, struct opd_daemon **ret);
void opd_daemon_destroy(struct opd_daemon *daemon);
OP_DEFINE_AUTO(opd_daemon)

/* Returns when it has been told to end, and the session is sealed. */
OP_MUST_CHECK struct op_error *opd_daemon_run(struct opd_daemon *daemon);

#endif
