/*
 * Earlier runs: the sessions "previous", "previous-2" and so on, from the latest back. A recorder
 * may remove one only if it recorded all of it, nobody saved it by name, and all of it can be read.
 */
#ifndef OP_STORE_EARLIER_H
#define OP_STORE_EARLIER_H

#include "libop/base/error.h"
#include "libop/store/summary.h"

/* A smaller run counts as this much against the bound, which so limits their number too. */
#define OP_MIN_RUN_SIZE (UINT64_C(1) << 20)

struct op_earlier {
	int dir_fd, samples_fd; /* borrowed */
	const char *session_dir; /* for messages */
	const char *recorder;
	uint64_t max_size; /* of the runs before "previous", with their kept symbols */
	struct op_notifier notifier;
};

/* Whether the recorder may remove the session in this entry of samples/. Fills in `ret`. */
bool op_earlier_owns(const struct op_earlier *earlier, const char *folder, struct op_summary *ret);
/* Due before the session in `folder` is saved as `name`: it is then never taken for a mere run. */
OP_MUST_CHECK struct op_error *op_earlier_protect(const struct op_earlier *earlier,
						  const char *folder, const char *name);
/* Frees the name "previous", by moving each session one number on, up to the first gap. */
OP_MUST_CHECK struct op_error *op_earlier_shift(const struct op_earlier *earlier);
/* Removes the oldest runs that pass the bound, and says so. Returns whether any went. */
bool op_earlier_trim(const struct op_earlier *earlier);

#endif
