/* How long work tells its caller how far it has come. A zeroed one tells nobody. */
#ifndef OP_BASE_PROGRESS_H
#define OP_BASE_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct op_progress {
	/* `total` is 0 where it is not known. Called from one thread at a time. */
	void (*report)(void *context, const char *task, uint64_t done, uint64_t total);
	void *context;
};

static inline void op_progress_report(struct op_progress progress, const char *task, uint64_t done,
				      uint64_t total)
{
	if (progress.report)
		progress.report(progress.context, task, done, total);
}

#endif
