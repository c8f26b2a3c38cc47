/*
 * Follows processes through records in time order, so each needs only its current map.
 *
 * Where the records cannot tell (a process older than they are, a loss, code that mremap moved),
 * the host is read. A reading shows the present, while the records are some way behind it, so it
 * takes effect only when they reach its time. Until then the samples on which it differs from the
 * map wait. A record that comes first and explains the difference sends them to the old map.
 *
 * Neither munmap nor mremap leaves a record, so each sampled mapping of a file is confirmed with
 * the host once a round. That is later than the round's samples, and so answers for all of them.
 */
#ifndef OPD_TRACK_TRACKER_H
#define OPD_TRACK_TRACKER_H

#include "daemon/track/files.h"
#include "daemon/track/tasks.h"

/* A mapping, in one life of a process. */
struct opd_mapping_key {
	uint64_t life, start;
	int64_t pid;
};

struct opd_tracker {
	const struct opd_host *host;
	struct opd_files files;
	struct opd_tasks tasks;
	struct opd_reading *readings; /* in time order */
	size_t waiting_size; /* bytes of waiting samples */
	uint64_t lost_time_ns; /* maps from before this are not trusted */
	uint64_t next_sweep_ns;
	uint64_t round;
	/* Of this round: the mappings of files that were made, and those that were confirmed. */
	OP_VEC(struct opd_mapping_key) new_mappings;
	OP_TABLE(struct opd_mapping_key) checked;
	/* Is given each sample once its process's map is the right one for it. */
	void (*place)(void *context, struct opd_thread *thread, const struct opd_record *sample);
	void *context;
};

/* `place` and `context` are set by the caller afterwards. */
void opd_tracker_init(struct opd_tracker *tracker, const struct opd_host *host,
		      struct opd_image_sink sink);
void opd_tracker_deinit(struct opd_tracker *tracker);

/* Time has come this far: call it before each record, and at the end of a round. */
void opd_tracker_advance(struct opd_tracker *tracker, uint64_t time_ns);
/* Ends a round: holds new files, and forgets processes whose EXIT records never came. */
void opd_tracker_sweep(struct opd_tracker *tracker, uint64_t time_ns);
/* Places every waiting sample, with what is known. */
void opd_tracker_settle(struct opd_tracker *tracker);

void opd_tracker_fork(struct opd_tracker *tracker, const struct opd_record *record);
void opd_tracker_exit(struct opd_tracker *tracker, const struct opd_record *record);
/* `marks_exec` is whether the record's stream tells exec from a rename. */
void opd_tracker_comm(struct opd_tracker *tracker, const struct opd_record *record,
		      bool marks_exec);
void opd_tracker_mmap(struct opd_tracker *tracker, const struct opd_record *record);
/* `user_addr` is where it was in user space, or 0. */
void opd_tracker_sample(struct opd_tracker *tracker, const struct opd_record *record,
			uint64_t user_addr);

/*
 * For the mapping of a caller, in a sample that is being placed and can no longer wait: false if
 * generated code is known to have taken its place by now.
 */
bool opd_tracker_confirm_caller(struct opd_tracker *tracker, struct opd_process *process,
				struct opd_mapping *mapping, uint64_t runtime_addr,
				uint64_t time_ns);

/* Reads one process from the host, or with -1 all. */
void opd_tracker_scan(struct opd_tracker *tracker, int32_t pid);

/* Whether records that would have changed the process's map may have been lost. */
bool opd_tracker_doubts(const struct opd_tracker *tracker, const struct opd_process *process);

#endif
