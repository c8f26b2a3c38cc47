/* One line of progress on standard error: only on a terminal, and only once work has lasted. */
#ifndef OP_CLI_PROGRESS_H
#define OP_CLI_PROGRESS_H

#include "libop/base/progress.h"

struct op_cli_progress {
	uint64_t next_time_ns;
	bool shown;
};

/* The callback to hand to libraries. `state` starts zeroed and outlives it. */
struct op_progress op_cli_progress_init(struct op_cli_progress *state);
/* Erases the line. Call it before printing anything else; progress may go on afterwards. */
void op_cli_progress_clear(struct op_cli_progress *state);

#endif
