/*
 * The pipeline: records in, packs out.
 *
 *	order by time -> track processes and maps -> find each sample's frames -> count
 *
 * It is a function of its records and of the host interface, and runs on one thread. Sources
 * declare themselves and their events, then add records and release them, a round at a time.
 */
#ifndef OPD_COLLECT_PIPELINE_H
#define OPD_COLLECT_PIPELINE_H

#include "daemon/collect/batch.h"
#include "daemon/record/options.h"
#include "daemon/record/order.h"
#include "daemon/record/record.h"
#include "daemon/track/tasks.h"
#include "libop/base/error.h"
#include "libop/store/pack.h"

/* Good until the observer returns. */
struct opd_observed {
	const struct opd_record *record;
	const char *comm;
	const char *application;
	const struct opd_maps *maps; /* of its process, as they then were */
	const struct opd_frame *frames; /* the leaf first; at least that */
	uint32_t frame_count;
	bool stack_cut;
	uint64_t *weight; /* with which it will be counted; the observer may change it */
};

/* Sees records in time order. Each function may be NULL. */
struct opd_observer {
	/* Returns whether to count the sample; if not, it is in the account as filtered. */
	bool (*sample)(void *context, const struct opd_observed *sample);
	/*
	 * An address in the function from which a sample has just returned, or 0. It becomes the
	 * leaf, and the call before the sample's own address its first caller.
	 */
	uint64_t (*returned_from)(void *context, const struct opd_record *record,
				  const struct opd_maps *maps);
	/* Every record that is no sample, once the tracker has followed it. */
	void (*other)(void *context, const struct opd_record *record);
	void *context;
};

struct opd_pipeline_options {
	struct opd_collect_options collect;
	const struct opd_host *host; /* outlives the pipeline */
	struct opd_observer observer;
	struct opd_image_sink image_sink;
	struct op_notifier notifier;
};

struct opd_pipeline;

struct opd_pipeline *opd_pipeline_create(const struct opd_pipeline_options *options);
void opd_pipeline_destroy(struct opd_pipeline *pipeline);
OP_DEFINE_AUTO(opd_pipeline)

const struct opd_host *opd_pipeline_host(const struct opd_pipeline *pipeline);

/*
 * A source decodes each of its records when that one's turn comes, so that the queue stays small
 * and stacks stay in their rings. It returns false for one that is malformed, with `type` and
 * `event` set.
 */
struct opd_source {
	bool (*decode)(void *context, const struct opd_raw_record *raw, struct opd_record *ret);
	void *context;
};

/* Each returns the number that records are to carry. Equal events get the same. */
uint8_t opd_pipeline_add_source(struct opd_pipeline *pipeline, struct opd_source source);
uint32_t opd_pipeline_add_event(struct opd_pipeline *pipeline, const struct op_event_info *event);

/* Is shown each record first, in time order. One that it refuses leaves no trace. */
struct opd_gate {
	bool (*admit)(void *context, const struct opd_record *record);
	void *context;
};

/* A zeroed one admits all. */
void opd_pipeline_set_gate(struct opd_pipeline *pipeline, struct opd_gate gate);

/*
 * Is shown each sample after the pipeline has taken it. It may change the record and return true,
 * and the pipeline then takes that as a second sample. This is how time spent waiting for a CPU
 * gets the stack of the thread's next sample.
 */
struct opd_echo {
	bool (*repeat)(void *context, struct opd_record *sample);
	void *context;
};

void opd_pipeline_set_echo(struct opd_pipeline *pipeline, struct opd_echo echo);

/*
 * Asks the host where the kernel's idle routines lie. Until that has succeeded, every sample of the
 * idle task is taken for idling.
 */
bool opd_pipeline_find_idle_routines(struct opd_pipeline *pipeline);

struct opd_prompt;

/* For a source that has no BPF, and will take captures itself. It lasts as long as the pipeline. */
struct opd_prompt *opd_pipeline_prompt(struct opd_pipeline *pipeline);

/* As opd_vms_capture(). */
const struct opd_capture *opd_pipeline_capture(struct opd_pipeline *pipeline,
					       const struct opd_blocked_thread *thread);

/* Queues a record, in any order. Its bytes are borrowed until the next release. */
void opd_pipeline_add(struct opd_pipeline *pipeline, struct opd_raw_record raw);
/* For a record that cannot even be queued. */
void opd_pipeline_count_malformed(struct opd_pipeline *pipeline, uint32_t type, uint32_t event);
/* The latest time of any record added so far. */
uint64_t opd_pipeline_newest_time(const struct opd_pipeline *pipeline);
/* The time up to which records have been followed. */
uint64_t opd_pipeline_time(const struct opd_pipeline *pipeline);
/* When the window of that time ends, unless a flush comes first; UINT64_MAX if only one ends it. */
uint64_t opd_pipeline_window_end(const struct opd_pipeline *pipeline, uint64_t time_ns);
/*
 * Follows, in time order, the queued records up to and at `time_ns`; the source promises that none
 * so old is still to come. The rest are copied. UINT64_MAX releases everything, at the end.
 */
void opd_pipeline_release(struct opd_pipeline *pipeline, uint64_t time_ns);
/*
 * Whether samples wait for a reading of the host that is newer than the last release. Another
 * round settles them; until then they are in no pack.
 */
bool opd_pipeline_wants_round(const struct opd_pipeline *pipeline);
/* Only that cgroup is sampled, so no file is held for other processes. It borrows the path. */
void opd_pipeline_set_cgroup(struct opd_pipeline *pipeline, const char *path);
/* It grows whenever a file is mapped that was not known, or that has changed. */
uint64_t opd_pipeline_image_count(const struct opd_pipeline *pipeline);

/*
 * Learns from the host of the processes that run already: one, or with -1 all. Call it after the
 * tracking events are enabled, and before the sampling ones are.
 */
void opd_pipeline_scan(struct opd_pipeline *pipeline, int32_t pid);
/*
 * Says that tracking records later than `time_ns` may be missing: their ring was found full, or was
 * closed. No map from before is trusted until it has been read again from the host.
 */
void opd_pipeline_distrust(struct opd_pipeline *pipeline, uint64_t time_ns);
/* Gives the build-id of a path whose mappings come without one. */
void opd_pipeline_know_build_id(struct opd_pipeline *pipeline, const char *path,
				const struct op_id *build_id);
/* Has every image offered to the sink again when it is next sampled. */
void opd_pipeline_offer_images_again(struct opd_pipeline *pipeline);

/* Adds to the account of an event, or of OP_NONE, what only the source knows. */
void opd_pipeline_tally(struct opd_pipeline *pipeline, uint32_t event, enum op_counter counter,
			uint64_t value);

/*
 * Fills in the names for `label->pid`. The application is borrowed, and may lie in `buffer`. False
 * if that is not known to be the program that it runs, as within an exec.
 */
bool opd_pipeline_label(struct opd_pipeline *pipeline, struct opd_task_label *label,
			char buffer[OPD_COMM_SIZE + 2]);
/* Counts whole periods of an event for which there were no samples. */
void opd_pipeline_count_unsampled(struct opd_pipeline *pipeline, uint32_t event,
				  const struct opd_task_label *label, uint64_t samples,
				  uint64_t period);

/* Adds to a thread's CPU time in this flush, by which its sleep is told from idling. */
void opd_pipeline_add_work(struct opd_pipeline *pipeline, int32_t tid, uint64_t worked_ns);

/* Stores a remark with the samples, and passes it to the notifier, once. */
void opd_pipeline_note(struct opd_pipeline *pipeline, const char *text);
/* Sets a fact of this pack and of every later one. */
void opd_pipeline_set_fact(struct opd_pipeline *pipeline, const char *key, const char *value);
/* Marks the time from which sampling is on, or off. */
void opd_pipeline_set_sampling(struct opd_pipeline *pipeline, bool on, uint64_t time_ns);

/* Whether the counts have reached their memory budget, and should be taken before their time. */
bool opd_pipeline_is_full(const struct opd_pipeline *pipeline);

/* Hands over what has been counted up to `time_ns`, the time of the last release. */
struct opd_batch *opd_pipeline_take(struct opd_pipeline *pipeline, uint64_t time_ns);

#endif
