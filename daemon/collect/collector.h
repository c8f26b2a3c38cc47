/*
 * Counts placed samples into the current pack, and keeps its account. The ids of images and
 * contexts are cached, so a sample whose key has been seen costs two look-ups and no allocation.
 */
#ifndef OPD_COLLECT_COLLECTOR_H
#define OPD_COLLECT_COLLECTOR_H

#include "daemon/collect/batch.h"
#include "daemon/collect/idle.h"
#include "daemon/collect/processes.h"
#include "daemon/collect/timeline.h"
#include "daemon/frames/placer.h"
#include "daemon/track/cgroups.h"
#include "libop/store/intake.h"

/* An anonymous region of one process. */
struct opd_region {
	uint64_t exec_id;
	uint64_t start, end;
	uint64_t kind_serial;

	uint32_t image;
};

/* What is counted for every sample is added up here, and tallied when the window changes. */
struct opd_running_tally {
	uint64_t stored, whole_stacks;
};

/* Both caches are direct-mapped, and a miss only costs the pack's own look-up by name. */
enum { OPD_CACHED_IMAGES = 2048, OPD_CACHED_CONTEXTS = 2048, OPD_CACHED_PATHS = 256 };

/* The callers of a thread's last sample, the outermost first, and their nodes in the pack. */
struct opd_last_callers {
	uint32_t top; /* the parent of the first node */
	OP_VEC(struct op_location) places;
	struct op_u32_vec nodes;
};

struct opd_cached_image {
	struct opd_image *image; /* a reference, or NULL */
	uint32_t id;
};

struct opd_cached_context {
	uint64_t thread_serial, cgroup_id;
	uint32_t renames;
	int32_t cpu;
	uint32_t runner;
	bool passes_filter, overflows;
};

struct opd_collector {
	const struct opd_collect_options *options;
	struct op_notifier notifier;
	const struct opd_files *files;
	struct opd_cgroups *cgroups;
	struct opd_timeline timeline;
	struct opd_processes processes;
	uint64_t nonce; /* tells this recording's processes from those of any other */
	uint16_t machine;
	/* Events and facts, which every pack gets; and the notes that were made. */
	struct op_pack *lasting;

	struct opd_batch *batch;
	OP_TABLE(struct opd_region) regions;
	uint32_t running_window;
	OP_VEC(struct opd_running_tally) running; /* by event */
	struct opd_idle idle;
	struct op_intake intake; /* samples that have no stacks */
	struct opd_last_callers paths[OPD_CACHED_PATHS];
	struct opd_cached_image images[OPD_CACHED_IMAGES];
	struct opd_cached_context contexts[OPD_CACHED_CONTEXTS];
};

void opd_collector_init(struct opd_collector *collector, const struct opd_collect_options *options,
			const struct opd_tracker *tracker, struct opd_cgroups *cgroups,
			struct op_notifier notifier);
void opd_collector_deinit(struct opd_collector *collector);

/* The event's id, which is the same in every pack. */
uint32_t opd_collector_event(struct opd_collector *collector, const struct op_event_info *event);
void opd_collector_set_fact(struct opd_collector *collector, const char *key, const char *value);
void opd_collector_note(struct opd_collector *collector, uint64_t time_ns, const char *text);
void opd_collector_tally(struct opd_collector *collector, uint32_t event, uint64_t time_ns,
			 enum op_counter counter, uint64_t value);
/* Counts samples as received, and as dropped for the reason. */
void opd_collector_drop(struct opd_collector *collector, uint32_t event, uint64_t time_ns,
			enum op_counter reason, uint32_t count);

/* What the thread's samples are charged to. It may lie in `buffer`. */
const char *opd_application_of(const struct opd_thread *thread, char buffer[OPD_COMM_SIZE + 2]);

/* False if the image filter dropped it. */
bool opd_collector_count(struct opd_collector *collector, const struct opd_placed *sample);
/* `count` has its event, samples and period. */
void opd_collector_count_unsampled(struct opd_collector *collector,
				   const struct opd_task_label *label, uint64_t time_ns,
				   struct op_count count);
/* The id in the current pack of a frame's image. */
uint32_t opd_collector_image(struct opd_collector *collector, const struct opd_process *process,
			     const struct opd_frame *frame);

/* Puts all that has been counted into the pack. */
void opd_collector_drain(struct opd_collector *collector);
bool opd_collector_is_full(const struct opd_collector *collector);
/* It has been drained. */
struct opd_batch *opd_collector_take(struct opd_collector *collector, uint64_t time_ns);

#endif
