/*
 * One pass over the parts of a session, as they were at one moment, with no lock. The journal is
 * opened before the epochs are listed, so a flush that is sealed meanwhile is seen in one or in
 * both, and is then taken from the epoch. If a writer removes something that the pass still needs,
 * the pass is stale, and its caller starts again.
 */
#ifndef OP_STORE_SCAN_H
#define OP_STORE_SCAN_H

#include "libop/base/progress.h"
#include "libop/store/journal.h"

struct op_scan {
	/* Set by the caller; the rest starts as zero. */
	int samples_fd;
	const char *folder; /* in samples/ */
	const char *shown; /* its path, for messages */
	void (*visit)(struct op_scan *scan, struct op_part *part);
	void *context;
	struct op_progress progress;

	bool stale;
	struct op_error *error; /* what ended the pass */
	struct op_string_vec warnings; /* one for each damaged file, and each earlier recording */
	size_t part_count;

	int fd;
	const struct op_epoch_name *epoch; /* being visited; NULL for the journal */
	bool journal_warned;
};

/*
 * Visits each part of the latest recording, opened but not loaded, in the order of their flushes.
 */
void op_scan_run(struct op_scan *scan);
void op_scan_deinit(struct op_scan *scan);

/* Takes an error, or NULL, about a file of the part being visited; a NULL `file` is its own. */
void op_scan_fail(struct op_scan *scan, const char *file, struct op_error *failure);
/* Loads the part being visited, and returns whether that worked. */
bool op_scan_load(struct op_scan *scan, struct op_part *part);

#endif
