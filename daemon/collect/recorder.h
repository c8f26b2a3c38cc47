/*
 * A pipeline with somewhere to put its packs. Whatever is slow (identifying and keeping images,
 * compressing, fsync, merging) runs on the recorder's own thread, behind a bounded queue, in the
 * order in which it was asked for. All calls come from the pipeline's thread.
 */
#ifndef OPD_COLLECT_RECORDER_H
#define OPD_COLLECT_RECORDER_H

#include "daemon/collect/pipeline.h"
#include "libop/elf/keep.h"

/* How often a recorder flushes if someone waits for it, and may report on it or kill it. */
#define OPD_SHORT_FLUSH_INTERVAL_S 2

struct opd_recorder_options {
	struct opd_collect_options collect;
	const struct opd_host *host; /* NULL for the running machine, whose facts are then stored */
	struct opd_door *door; /* to the running machine; may be NULL */
	struct opd_observer observer;
	/*
	 * Borrowed, and the recorder's thread's alone until it is destroyed. NULL stores nothing.
	 */
	struct op_writer *writer;
	struct op_keep_options keep;
	bool keeps_only; /* the writer gets what names the images, and no packs */
	/* If set, is shown each finished pack once that is stored, on the recorder's thread. */
	void (*show_pack)(void *context, const struct op_pack *pack);
	void *show_context;
	/* The source can wait: a full queue blocks it, and the writer's bounds are not applied. */
	bool offline;
	struct op_notifier notifier;
};

struct opd_recorder;

OP_MUST_CHECK struct op_error *opd_recorder_create(const struct opd_recorder_options *options,
						   struct opd_recorder **ret);
/* Waits for what is queued. */
void opd_recorder_destroy(struct opd_recorder *recorder);
OP_DEFINE_AUTO(opd_recorder)

struct opd_pipeline *opd_recorder_pipeline(struct opd_recorder *recorder);

/*
 * Queues what has been counted up to `time_ns`. Samples that cannot be written are counted as
 * dropped, in a later flush.
 */
void opd_recorder_flush(struct opd_recorder *recorder, uint64_t time_ns);

/*
 * Runs `job` on the recorder's thread after all that is queued: this is how to reach the writer.
 * `flush_error`, which the job owns, is that of the latest flush if that one failed.
 */
void opd_recorder_submit(struct opd_recorder *recorder,
			 void (*job)(void *context, struct op_writer *writer,
				     struct op_error *flush_error),
			 void *context);

/* Waits for what is queued, seals the journal, and says whether the last flush reached the disk. */
OP_MUST_CHECK struct op_error *opd_recorder_finish(struct opd_recorder *recorder);

#endif
