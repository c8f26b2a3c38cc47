/*
 * Files that are held open from their mapping on, since by the time that a sample is read the
 * process may have ended and the file been deleted. Where a descriptor would keep a mount busy, a
 * copy in memory is held instead. A hold ends soon after its process does, or its mapping if it
 * takes up space. But a file of the machine's root stays a while, for the program's next run.
 */
#ifndef OPD_TRACK_HOLDS_H
#define OPD_TRACK_HOLDS_H

#include "daemon/track/tasks.h"

struct opd_hold {
	struct opd_image *image;
	int fd; /* -1 for a file that can be neither held nor copied, and is not tried again */
	uint64_t copy_size; /* 0 if it is the file itself */
	uint64_t since_ns; /* the time of the mapping for which it was opened */
	bool outlasts_process;

	/* Its latest mapping. */
	int32_t tid;
	uint64_t start, end;
	uint64_t renewed_ns, next_check_ns;
	bool is_over; /* it goes at the next check, by when the last samples have been placed */
	struct opd_hold *prev, *next;
};

enum { OPD_MAX_HOLDS = 128 };

struct opd_holds {
	const struct opd_host *host;
	struct opd_hold *all; /* the least recently renewed first */
	size_t count;
	uint64_t next_sweep_ns;
	uint64_t copies_size;
	uint64_t copy_debt_ns; /* copying is paid for until this time */
};

/* Holds the file of a mapping of the task, open as `fd`, in the way that suits it. */
void opd_holds_add(struct opd_holds *holds, int32_t tid, const struct opd_mapping *mapping, int fd);
/* Holds a copy of the member that the mapping's image is, from its container's descriptor. */
void opd_holds_add_member(struct opd_holds *holds, int32_t tid, const struct opd_mapping *mapping,
			  int fd);
/* The image of the mapping has a hold, which is to follow this mapping from now on. */
void opd_holds_renew(struct opd_holds *holds, int32_t tid, const struct opd_mapping *mapping);
void opd_holds_drop(struct opd_holds *holds, struct opd_hold *hold);
/* Drops those that are no longer needed. Records have been followed up to `time_ns`. */
void opd_holds_sweep(struct opd_holds *holds, const struct opd_tasks *tasks, uint64_t time_ns);
void opd_holds_clear(struct opd_holds *holds);

#endif
