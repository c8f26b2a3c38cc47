/*
 * A trace's output, written by a thread of its own. The worker must never wait for a reader, since
 * a command that is held waits for the worker. Warnings pass through it too, as they may have the
 * same reader. Hits that would take it over its limit are dropped and counted.
 */
#ifndef OPTRACE_SPOOL_H
#define OPTRACE_SPOOL_H

#include "libop/base/error.h"

struct optrace_spool;

/* Takes the descriptor. */
OP_MUST_CHECK struct op_error *optrace_spool_create(int fd, size_t limit,
						    struct op_notifier notifier,
						    struct optrace_spool **ret);
/* Waits for no reader, but warns of what is left unwritten. */
void optrace_spool_destroy(struct optrace_spool *spool);

/* For any thread. All the other functions are for one. */
struct op_notifier optrace_spool_notifier(struct optrace_spool *spool);

enum optrace_text {
	OPTRACE_NEW_HIT,
	/* These come at the end, and are taken whatever the limit. */
	OPTRACE_KEPT_HIT,
	OPTRACE_TABLE,
};

/* Takes whole lines. */
void optrace_spool_put(struct optrace_spool *spool, enum optrace_text kind, const void *text,
		       size_t size);
/* Passes on all that was put. Returns the errno of a write that has failed so far, or 0. */
int optrace_spool_flush(struct optrace_spool *spool);
/* After the last hit. */
void optrace_spool_warn_of_dropped(struct optrace_spool *spool);
/* Waits at most this long, and returns how many bytes are still to be written. */
size_t optrace_spool_wait(struct optrace_spool *spool, uint64_t timeout_ns);

#endif
