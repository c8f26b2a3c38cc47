/*
 * Counts placed samples into the current pack, and keeps its account. Images and threads remember
 * their ids in that pack, so a sample whose key has been seen costs two look-ups and no allocation.
 */
#ifndef OPD_COLLECT_COLLECTOR_H
#define OPD_COLLECT_COLLECTOR_H

#include "daemon/collect/pipeline.h"
#include "daemon/collect/timeline.h"
#include "daemon/track/cgroups.h"
#include "daemon/track/tasks.h"
#include "libop/store/intake.h"

/* An anonymous region of one process. */
struct opd_region {
	uint64_t life;
	uint64_t start, end;
	uint64_t kind_serial;

	uint32_t image;
};

/* What is counted for every sample is added up here, and tallied when the window changes. */
struct opd_running_tally {
	uint64_t stored, whole_stacks;
};

struct opd_collector {
	const struct opd_collect_options *options;
	struct op_notifier notifier;
	struct opd_cgroups *cgroups;
	struct opd_timeline timeline;
	uint64_t nonce; /* tells this recording's processes from those of any other */
	uint16_t machine;
	struct op_pack
		*lasting; /* events and facts, which every pack gets; and notes that were made */

	uint32_t pack_serial;
	struct opd_batch *batch;
	OP_TABLE(struct opd_region) regions;
	uint32_t running_window;
	OP_VEC(struct opd_running_tally) running; /* by event */
	struct op_intake intake; /* samples that have no stacks */
	struct op_u32_vec locations; /* of the frames of the sample that is being counted */
};

void opd_collector_init(struct opd_collector *collector, const struct opd_pipeline_options *options,
			struct opd_cgroups *cgroups);
void opd_collector_deinit(struct opd_collector *collector);

/* The event's id, which is the same in every pack. */
uint32_t opd_collector_event(struct opd_collector *collector, const struct op_event_info *event);
void opd_collector_set_fact(struct opd_collector *collector, const char *key, const char *value);
void opd_collector_note(struct opd_collector *collector, uint64_t time_ns, const char *text);
void opd_collector_tally(struct opd_collector *collector, uint32_t event, uint64_t time_ns,
			 enum op_counter counter, uint64_t value);
/* Counts a sample as received, and as dropped for the reason. */
void opd_collector_drop(struct opd_collector *collector, uint32_t event, uint64_t time_ns,
			enum op_counter reason);

/* What the thread's samples are charged to. It may lie in `buffer`. */
const char *opd_application_of(const struct opd_thread *thread, char buffer[OPD_COMM_SIZE + 2]);

/* A sample with its place in code. */
struct opd_placed {
	const struct opd_record *record;
	struct opd_thread *thread;
	uint32_t event;
	const struct opd_frame *frames; /* the leaf first */
	uint32_t frame_count;
	enum op_counter unknown; /* why the leaf is unknown; or 0 */
	enum op_counter stack_end; /* 0 if no stack was asked for */
};

void opd_collector_count(struct opd_collector *collector, const struct opd_placed *sample);
/* `count` has its event, samples and period. */
void opd_collector_count_unsampled(struct opd_collector *collector,
				   const struct opd_task_label *label, uint64_t time_ns,
				   struct op_count count);
/* The id in the current pack of a frame's image. */
uint32_t opd_collector_image(struct opd_collector *collector, const struct opd_process *process,
			     const struct opd_frame *frame);
/* The same for an anonymous region of a process, given its name, range and tgid. */
uint32_t opd_collector_region(struct opd_collector *collector, uint64_t life,
			      struct op_image region);

/* Puts all that has been counted into the pack. */
void opd_collector_drain(struct opd_collector *collector);
bool opd_collector_is_full(const struct opd_collector *collector);
/* It has been drained. */
struct opd_batch *opd_collector_take(struct opd_collector *collector, uint64_t time_ns);

#endif
