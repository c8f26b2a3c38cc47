#include "daemon/service/worker.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* Far above the budgets of its tables: it bounds what a library makes of a hostile file. */
#define MAX_MEMORY (UINT64_C(2) << 30)

static void lower_limit(uint8_t resource, rlim_t most)
{
	struct rlimit limit;

	if (!getrlimit(resource, &limit))
		setrlimit(resource, &(struct rlimit){ OP_MIN(limit.rlim_cur, most),
						      OP_MIN(limit.rlim_max, most) });
}

struct op_error *opd_worker_confine(const struct opd_worker *worker,
				    struct op_confinement *confinement, gid_t group,
				    struct op_notifier notifier)
{
	if (!worker->is_process)
		return NULL;
	/*
	 * It will have no chown(). One that is not root may not change its group, but may keep
	 * that.
	 */
	if (group != (gid_t)-1 && setegid(group))
		confinement->shares_files = true;
	umask(S_IWGRP | S_IRWXO);
	/* A change of group cleared it. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* A core file would hold other programs' stacks. */
	lower_limit(RLIMIT_CORE, 0);
	if (confinement->reach == OP_READS_ITS_FOLDER && worker->grant)
		lower_limit(RLIMIT_DATA, (rlim_t)MAX_MEMORY);
	if (!worker->grant)
		opd_door_become_proxy(worker->door);
	return op_confine(confinement, notifier);
}

void opd_worker_tell(const struct opd_worker *worker, enum opd_worker_news news)
{
	if (news != OPD_WORKER_SUSPENDED || worker->is_process)
		opd_message_send(worker->control_fd, &(int){ (int)news }, sizeof(int), -1);
}

int opd_worker_take_order(const struct opd_worker *worker)
{
	int order, none;

	return opd_message_receive(worker->control_fd, &order, sizeof(order), &none) ? order :
										       SIGTERM;
}

void opd_worker_quit(const struct opd_worker *worker)
{
	shutdown(worker->control_fd, SHUT_RD);
}
