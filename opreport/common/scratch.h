/*
 * A private folder under TMPDIR that goes when the command does, however that ends. A child process
 * removes it, since the command may have been confined or killed by then.
 */
#ifndef OPREPORT_COMMON_SCRATCH_H
#define OPREPORT_COMMON_SCRATCH_H

#include <sys/types.h>

#include "libop/base/error.h"

struct op_scratch {
	char *path;
	int remover_fd;
	pid_t remover;
};

/* The process must have one thread. */
OP_MUST_CHECK struct op_error *op_scratch_create(struct op_scratch **ret);
void op_scratch_destroy(struct op_scratch *scratch);
OP_DEFINE_AUTO(op_scratch)

#endif
