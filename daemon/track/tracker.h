/*
 * Follows processes through records in time order, so that each needs only its current map.
 *
 * Records do not tell everything: a process may be older than they are, some may be lost, and
 * neither munmap nor mremap leaves one. So the tracker also reads processes from the host. A
 * reading shows the present, while the records are up to a round behind, so it takes effect only
 * when they reach its time. A process is thus in one of three states:
 *
 *	current		Its map is right, and its samples are placed at once.
 *	being read	A reading is pending. Samples on which it agrees with the map are placed at
 *			once. The others wait, as all do if the map is incomplete or doubted.
 *	starting	It has called exec, and its samples wait for the next mapping, which names
 *			the program.
 *
 * For example, the map has libold.so at 0x7000. At time 10 a sample lands there. The round that
 * brings it runs at time 100, and asks the host whether that mapping is still there (confirm.h).
 * It is not, so the process is read, and the reading has anonymous code at 0x7000. The sample
 * waits. If an MMAP record for 0x7000 now comes with time 50, the change was later than the
 * sample, which is released with libold.so. If the records reach time 100 without one, the code
 * was moved there unseen, and the sample is released with the reading's map.
 */
#ifndef OPD_TRACK_TRACKER_H
#define OPD_TRACK_TRACKER_H

#include "daemon/track/confirm.h"

/* A mapping, in one address space of a process. */
struct opd_mapping_key {
	uint64_t exec_id, start;
	int64_t pid;
};

/* A sample that has waited, with a copy of its thread, process and map as they were for it. */
struct opd_released {
	struct opd_record *sample;
	struct opd_thread thread;
	struct opd_process process;
};

struct opd_tracker {
	const struct opd_host *host;
	const char *cgroup; /* the only one that is sampled; or NULL */
	struct opd_files files;
	struct opd_tasks tasks;
	struct opd_reading *readings; /* in time order */
	size_t waiting_size; /* bytes of waiting samples */
	uint64_t lost_time_ns; /* maps from before this are not trusted */
	uint64_t next_sweep_ns;
	struct opd_confirmer confirmer;
	OP_VEC(struct opd_mapping_key) new_mappings; /* of files, in this round */
	/* Samples whose wait has ended. The caller empties this after each call to the tracker. */
	OP_VEC(struct opd_released *) released;
};

void opd_tracker_init(struct opd_tracker *tracker, const struct opd_host *host,
		      struct opd_image_sink sink);
void opd_tracker_deinit(struct opd_tracker *tracker);

/* Time has come this far: call it before each record, and at the end of a round. */
void opd_tracker_advance(struct opd_tracker *tracker, uint64_t time_ns);
/* Ends a round: holds new files, and forgets processes whose EXIT records never came. */
void opd_tracker_sweep(struct opd_tracker *tracker, uint64_t time_ns);
/* Releases every waiting sample, with what is known. */
void opd_tracker_settle(struct opd_tracker *tracker);
void opd_tracker_forget_released(struct opd_tracker *tracker);

void opd_tracker_fork(struct opd_tracker *tracker, const struct opd_record *record);
void opd_tracker_exit(struct opd_tracker *tracker, const struct opd_record *record);
void opd_tracker_comm(struct opd_tracker *tracker, const struct opd_record *record);
void opd_tracker_mmap(struct opd_tracker *tracker, const struct opd_record *record);
/*
 * Returns the sample's thread, whose process has the map that the sample belongs to; or NULL if it
 * must wait, in which case it is copied. `user_addr` is where it was in user space, or 0.
 */
struct opd_thread *opd_tracker_sample(struct opd_tracker *tracker, const struct opd_record *record,
				      uint64_t user_addr);

/* For a sample that is being placed and can no longer wait: false if the mapping is in doubt. */
bool opd_tracker_confirm(struct opd_tracker *tracker, struct opd_process *process,
			 struct opd_mapping *mapping, uint64_t runtime_addr, uint64_t time_ns);
/* For a caller's: false too if generated code is known to have taken its place by now. */
bool opd_tracker_confirm_caller(struct opd_tracker *tracker, struct opd_process *process,
				struct opd_mapping *mapping, uint64_t runtime_addr,
				uint64_t time_ns);

/* Reads one process from the host, or with -1 all. */
void opd_tracker_scan(struct opd_tracker *tracker, int32_t pid);

/* A shallow copy, with the map and program of a reading that has yet to take effect, if any. */
struct opd_process opd_tracker_preview(const struct opd_process *process);

/* Whether records that would have changed the process's map may have been lost. */
bool opd_tracker_doubts(const struct opd_tracker *tracker, const struct opd_process *process);

#endif
