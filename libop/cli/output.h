/*
 * Where a command's result goes: standard output, or a file that appears whole or not at all.
 * A path that is not a regular file, such as /dev/stdout or a FIFO, is written in place.
 */
#ifndef OP_CLI_OUTPUT_H
#define OP_CLI_OUTPUT_H

#include "libop/base/error.h"

struct op_output {
	FILE *stream;
	char *path; /* NULL for standard output */
	char *temporary_path; /* NULL when written in place */
	int unnamed_fd; /* the file, while it has no name that a killed command would leave */
};

/* `path` may be NULL or "-", for standard output. */
OP_MUST_CHECK struct op_error *op_output_create(const char *path, struct op_output **ret);
/* Reports any failed write, and puts the file in its place. */
OP_MUST_CHECK struct op_error *op_output_commit(struct op_output *output);
/* Discards what was not committed. */
void op_output_destroy(struct op_output *output);
OP_DEFINE_AUTO(op_output)

#endif
