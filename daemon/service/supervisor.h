/*
 * The two halves of a recorder. The process that the user started keeps a few capabilities, and is
 * the opener (host/opener.h). The worker is its child: it confines itself, reads the rings, and
 * parses whatever the profiled programs offer. A worker that dies is replaced, and what it had
 * flushed stays.
 *
 * A plain user has no privilege to guard, so there the worker is a thread of the same process.
 */
#ifndef OPD_SERVICE_SUPERVISOR_H
#define OPD_SERVICE_SUPERVISOR_H

#include "daemon/service/worker.h"

struct opd_supervisor_options {
	struct opd_grant_options grant;
	/*
	 * For a worker that samples nothing: it has this opener, which is borrowed, and no grant.
	 */
	struct opd_opener *opener;
	/*
	 * If set, makes a descriptor for each worker, which finds it as `given_fd`; or fails with
	 * -1.
	 */
	int (*give)(void *context);
	uint64_t more_capabilities; /* to keep, beyond the opener's */
	/*
	 * A worker's whole life. It opens the session, confines itself, says that it is ready, and
	 * samples until its order is SIGTERM. As a process it has no descriptor but the standard
	 * three, and its own.
	 */
	struct op_error *(*work)(void *context, const struct opd_worker *worker);
	void *context;
};

struct opd_supervisor;

/* The signals that the caller handles are blocked. */
OP_MUST_CHECK struct op_error *opd_supervisor_create(const struct opd_supervisor_options *options,
						     struct opd_supervisor **ret);
/* Ends the worker first, if there still is one. */
void opd_supervisor_destroy(struct opd_supervisor *supervisor);
OP_DEFINE_AUTO(opd_supervisor)

/* Returns when the first worker is ready, or with its error. */
OP_MUST_CHECK struct op_error *opd_supervisor_start(struct opd_supervisor *supervisor);
struct opd_worker_memory *opd_supervisor_memory(const struct opd_supervisor *supervisor);
/* The worker's process, which nobody else may reap; or 0. */
pid_t opd_supervisor_worker_pid(const struct opd_supervisor *supervisor);

/* Readable when opd_supervisor_work() has something to do. */
int opd_supervisor_fd(const struct opd_supervisor *supervisor);
/* False once a worker has ended by its own choice, or none can be kept alive. */
bool opd_supervisor_work(struct opd_supervisor *supervisor);
void opd_supervisor_order(struct opd_supervisor *supervisor, int signal_number);
/* If the grant is outdated, orders the worker to make way for one with a new grant. */
void opd_supervisor_follow_cgroup(struct opd_supervisor *supervisor);
/* Orders the worker to end, waits for it, and returns its error. */
OP_MUST_CHECK struct op_error *opd_supervisor_finish(struct opd_supervisor *supervisor);

#endif
