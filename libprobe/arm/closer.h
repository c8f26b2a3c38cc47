/*
 * Closing a probe waits some tens of milliseconds for every CPU to have left it. These waits
 * overlap, so descriptors are closed on threads of their own. A zeroed closer is idle.
 */
#ifndef PR_CLOSER_H
#define PR_CLOSER_H

#include <pthread.h>

#include "libop/base/vec.h"

struct pr_fd_vec OP_VEC_BODY(int);

struct pr_closer {
	OP_VEC(pthread_t) threads;
};

/* Takes the descriptors, and releases the vector. */
void pr_closer_take(struct pr_closer *closer, struct pr_fd_vec *fds);
/* Returns once all that it was given is closed. */
void pr_closer_deinit(struct pr_closer *closer);

#endif
