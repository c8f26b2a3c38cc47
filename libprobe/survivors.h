/* Which processes of a command, or of a running process, still run when it has ended. */
#ifndef PR_SURVIVORS_H
#define PR_SURVIVORS_H

#include "daemon/record/record.h"
#include "libop/base/error.h"
#include "libop/base/table.h"

/* Records come from the rings in no order, so an exit may be heard before its fork. */
struct pr_lifetimes {
	int32_t pid;
	int32_t open; /* starts less exits */
};

/* Starts zeroed. */
struct pr_survivors {
	OP_TABLE(struct pr_lifetimes) pids;
};

void pr_survivors_deinit(struct pr_survivors *survivors);

/* One that is older than the records. */
void pr_survivors_add(struct pr_survivors *survivors, int32_t pid);
void pr_survivors_take_record(struct pr_survivors *survivors, const struct opd_record *record);
/* Names those that still run, if there are any. `target` is "command" or "process". */
void pr_survivors_warn(const struct pr_survivors *survivors, const char *target,
		       struct op_notifier notifier);

#endif
