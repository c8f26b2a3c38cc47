/*
 * The worker's side of supervisor.h: all that the code which reads the rings has of the process
 * that started it.
 */
#ifndef OPD_SERVICE_WORKER_H
#define OPD_SERVICE_WORKER_H

#include <errno.h>

#include "daemon/host/door.h"
#include "daemon/source/perf/grant.h"
#include "libop/confine/confine.h"

/* The code of an error with which a worker asks for another in its place. */
#define OPD_EAGAIN_AFRESH ERESTART

/* An order that is no signal's number: to end with that code, since the grant is outdated. */
enum { OPD_ORDER_MAKE_WAY = -1 };

/* Shared by the supervisor and each of its workers in turn. The supervisor trusts none of it. */
struct opd_worker_memory {
	/* For a worker's successor. */
	bool is_paused;
	bool has_begun_run;

	struct opd_pulse pulse;
	_Atomic uint64_t waited_time_ns; /* as in opd_target; the supervisor's to set */

	/* How a worker ended, unless it was killed. */
	bool has_finished;
	int exit_status; /* for the worker's user to define */
	int error_code;
	char error_message[2048]; /* "" for success */
};

/* What a worker tells its supervisor. */
enum opd_worker_news { OPD_WORKER_READY = 1, OPD_WORKER_SUSPENDED };

struct opd_worker {
	const struct opd_grant *grant;
	struct opd_door *door;
	struct opd_worker_memory *memory;
	int control_fd; /* readable when there is an order */
	int given_fd; /* see opd_supervisor_options; it is closed when the work returns */
	pid_t supervisor_pid;
	bool is_process; /* or else a thread of the supervisor */
	/*
	 * Why the one before it ended, or NULL for the first. Good until it says that it is ready.
	 */
	const char *predecessor_end;
};

/*
 * Gives up all privilege, if the worker is a process. Call it once the session folder is locked,
 * before anything in it is read and before any thread starts. New files will belong to `group`,
 * unless that is -1.
 */
OP_MUST_CHECK struct op_error *opd_worker_confine(const struct opd_worker *worker,
						  struct op_confinement *confinement, gid_t group,
						  struct op_notifier notifier);

void opd_worker_tell(const struct opd_worker *worker, enum opd_worker_news news);
/* Waits for the next order, which is the number of a signal. */
int opd_worker_take_order(const struct opd_worker *worker);
/* From any thread: makes every order from now on SIGTERM. */
void opd_worker_quit(const struct opd_worker *worker);

#endif
