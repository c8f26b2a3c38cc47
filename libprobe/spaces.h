/*
 * Where each process had its files mapped, as of the record in hand: it hears the tracking records
 * in time order. Starts as { catalog }.
 */
#ifndef PR_SPACES_H
#define PR_SPACES_H

#include "libprobe/plan/plan.h"

struct pr_spaces {
	struct pr_catalog *catalog;
	struct pr_space *by_pid;
	struct op_interner paths;
};

void pr_spaces_deinit(struct pr_spaces *spaces);
void pr_spaces_take_record(struct pr_spaces *spaces, const struct opd_record *record);

/* Where a site in a file is in a process, or 0. */
uint64_t pr_spaces_locate(struct pr_spaces *spaces, int32_t pid, const struct pr_site *site);
/*
 * A string in a read-only part of a file. The kernel's probes cannot wait for a page, and that of a
 * literal which is on its way to a system call has often never been touched.
 */
bool pr_spaces_read_constant(struct pr_spaces *spaces, int32_t pid, uint64_t runtime_addr,
			     char ret[PR_STRING_SIZE]);

#endif
