/*
 * Where a command's result goes: standard output, a file that appears whole or not at all, or a
 * folder. A path that is not a regular file, such as /dev/stdout or a FIFO, is written in place.
 */
#ifndef OP_CLI_OUTPUT_H
#define OP_CLI_OUTPUT_H

#include <stdbool.h>
#include <sys/types.h>

#include "libop/base/error.h"

struct op_output {
	FILE *stream; /* standard output, for a folder */
	char *path; /* NULL for standard output */
	char *temporary_path; /* NULL when written in place */
	int unnamed_fd; /* the file, while it has no name that a killed command would leave */
	int folder_fd; /* or -1 */
	bool made_folder;
	char *staging_path; /* see op_output_stage(); or NULL */
	struct op_error *(*install)(int staging_fd, int folder_fd);
	bool is_private; /* set before the commit, it leaves the file to its owner alone */
	mode_t mode; /* that the file gets otherwise; until the commit, it is private */
	int finisher_fd; /* see op_output_delegate(); or -1 */
};

/* `path` may be NULL or "-", for standard output. */
OP_MUST_CHECK struct op_error *op_output_create(const char *path, struct op_output **ret);
/* Makes the folder if it is missing. One that it made is removed if it is discarded while empty. */
OP_MUST_CHECK struct op_error *op_output_create_folder(const char *path, mode_t mode,
						       struct op_output **ret);
/*
 * For a folder whose new contents must appear whole or not at all. They are to be written to
 * `staging_path`, a folder of this name inside it. The commit hands that to `install`, in a child
 * that no signal but SIGKILL stops; however the command ends, the child then removes it. Waits for
 * any other command that is doing the same there. The process must have one thread.
 */
OP_MUST_CHECK struct op_error *op_output_stage(struct op_output *output, const char *name,
					       struct op_error *(*install)(int staging_fd,
									   int folder_fd));
/*
 * For a command that is about to be confined, and could then touch nothing beside its output:
 * leaves committing and discarding to a child process. That reads the word to do so, whether the
 * file is private, and the names in a staging folder, where it follows no link.
 */
OP_MUST_CHECK struct op_error *op_output_delegate(struct op_output *output);
/* Reports any failed write, and puts the file in its place. */
OP_MUST_CHECK struct op_error *op_output_commit(struct op_output *output);
/* Discards what was not committed. */
void op_output_destroy(struct op_output *output);
OP_DEFINE_AUTO(op_output)

#endif
