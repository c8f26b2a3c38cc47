/*
 * Confirms that a file is still mapped where the records put it. Neither munmap nor mremap leaves a
 * record, so other code can be moved to the addresses of an unloaded library unseen.
 *
 * mremap keeps a mapping's protection, and whatever makes memory executable does leave a record. So
 * it can only move code that the process's map already has. Most processes have neither anonymous
 * code nor a file that imports mremap(). They may still make the system call themselves, so the
 * host is asked about their libraries that can be unloaded, once a round in which a sample lies
 * there. For the other processes it is asked so about every mapping.
 *
 * If it does not confirm the mapping, as it cannot once the process has ended, the mapping is in
 * doubt when the process had all that it takes: code that no loader mapped, a file that calls
 * mremap(), and a way to unload this file, which rules out those that the program is linked with.
 */
#ifndef OPD_TRACK_CONFIRM_H
#define OPD_TRACK_CONFIRM_H

#include "daemon/track/files.h"
#include "daemon/track/tasks.h"

/* What was found of a mapping, in one address space. */
struct opd_confirmation {
	uint64_t exec_id, start, end, time_ns;
	int64_t pid;
	bool is_made, is_in_doubt;
};

struct opd_confirmer {
	struct opd_files *files;
	const struct opd_tasks *tasks;
	uint64_t round; /* from 1 */
	OP_TABLE(struct opd_confirmation) confirmations; /* of this round */
};

void opd_confirmer_deinit(struct opd_confirmer *confirmer);
void opd_confirmer_end_round(struct opd_confirmer *confirmer);

/* Sets the mapping's `is_in_doubt`. Returns true, once a round, if the host says it has changed. */
bool opd_confirmer_finds_change(struct opd_confirmer *confirmer, struct opd_process *process,
				struct opd_mapping *mapping);

#endif
