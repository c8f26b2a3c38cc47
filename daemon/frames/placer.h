/* Turns a sample's addresses, in its process as it then was, into frames, and has them counted. */
#ifndef OPD_FRAMES_PLACER_H
#define OPD_FRAMES_PLACER_H

#include "daemon/collect/collector.h"
#include "daemon/frames/jit/jit.h"
#include "daemon/frames/moved.h"
#include "daemon/frames/native/kernel.h"
#include "daemon/frames/native/unwinder.h"
#include "daemon/record/stream.h"
#include "daemon/track/kernel.h"
#include "daemon/track/tracker.h"

struct opd_placer {
	const struct opd_pipeline_options *options;
	const struct opd_streams *streams;
	struct opd_tracker *tracker;
	struct opd_kernel *kernel;
	struct opd_collector *collector;
	struct opd_image *unknown, *outside;
	struct opd_rules rules;
	struct opd_kernel_functions kernel_functions;
	struct opd_jit jit;
	union opd_checked_pages moved_pages;

	/* Of the sample that is being placed. */
	struct opd_process *process;
	struct opd_native_stack user_stack;
	OP_VEC(struct opd_frame) frames;
};

/* The pointers above `unknown` are set first. */
void opd_placer_init(struct opd_placer *placer);
void opd_placer_deinit(struct opd_placer *placer);

/* Takes a sample from the stream of records. It is placed when the tracker says so. */
void opd_placer_accept(struct opd_placer *placer, const struct opd_record *record);
/* Lets go of the files that the round's samples needed. */
void opd_placer_end_round(struct opd_placer *placer);

#endif
