/*
 * Confirms that a file is still mapped where the records put it. Neither munmap nor mremap leaves a
 * record, so other code can be moved to the addresses of an unloaded library unseen.
 */
#ifndef OPD_TRACK_CONFIRM_H
#define OPD_TRACK_CONFIRM_H

#include "daemon/track/files.h"
#include "daemon/track/tasks.h"

/* A mapping, in one address space of a process. */
struct opd_mapping_key {
	uint64_t exec_id, start;
	int64_t pid;
};

struct opd_confirmer {
	struct opd_files *files;
	const struct opd_tasks *tasks;
	uint64_t round; /* from 1 */
	OP_TABLE(struct opd_mapping_key) checked; /* in this round */
};

void opd_confirmer_deinit(struct opd_confirmer *confirmer);
void opd_confirmer_end_round(struct opd_confirmer *confirmer);

/* Whether the host says that the mapping has changed. It is asked once a round at most. */
bool opd_confirmer_finds_change(struct opd_confirmer *confirmer, struct opd_process *process,
				struct opd_mapping *mapping, uint64_t time_ns);

#endif
