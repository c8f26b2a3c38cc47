/*
 * The processes of a command or of a running process: which records are theirs, and how much CPU
 * time the scheduler has charged them.
 *
 * A process joins by its parent's FORK record, and leaves a round after its clock can no longer be
 * read, by when all its records have been followed.
 */
#ifndef OPD_SOURCE_PERF_FAMILY_H
#define OPD_SOURCE_PERF_FAMILY_H

#include "daemon/record/record.h"
#include "daemon/source/perf/target.h"
#include "daemon/track/tasks.h"

struct opd_member {
	int32_t pid;
	uint64_t listed_ns; /* when /proc showed it; 0 if a record did */
	bool awaits_exec; /* the command, whose records are ours until then */
	bool main_thread_left; /* by exit, or by an exec that made the kernel drop its events */
	bool has_gone;
	uint64_t first_cpu_ns, cpu_ns; /* its own clock, as it joined and as last read */
	uint64_t read_ns; /* when that was; 0 if it never was read */
	uint64_t unread_ns; /* the most that the threads which have exited since can have added */
	struct opd_member_usage *usage; /* see unsampled.h */
	UT_hash_handle hh;
};

struct opd_family {
	const struct opd_host *host;
	struct opd_target target;
	/* Which records can only be of members, whether or not those are known. */
	bool trusts_samples, trusts_tracking;
	/* Called before a member is freed. */
	void (*member_leaves)(void *context, struct opd_member *member);
	void *context;

	struct opd_member *members; /* parents first */
	bool may_lack_members;
	uint64_t first_total_ns;
	uint64_t cpu_ns; /* used by all members since the start, at least */
};

void opd_family_deinit(struct opd_family *family);

/* Finds the first members. Call it after the tracking events are enabled. */
void opd_family_start(struct opd_family *family);
struct opd_member *opd_family_find(const struct opd_family *family, int32_t pid);
/* Follows a record, and says whether it may be used: those of strangers may not. */
bool opd_family_admit(struct opd_family *family, const struct opd_record *record);

/* Reads the members' clocks, before a round reads its own. With `total`, renews `cpu_ns` too. */
void opd_family_measure(struct opd_family *family, bool total);
/* The most CPU time that it can have used, but for its living threads' since the last reading. */
uint64_t opd_member_most_cpu_ns(const struct opd_member *member);
/* After that round. */
void opd_family_drop_gone(struct opd_family *family);

/* If a command has ended and left processes running, a sentence that says so, to be freed. */
char *opd_family_describe_survivors(const struct opd_family *family);

#endif
