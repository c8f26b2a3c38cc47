/* Turns a sample's addresses, in its process as it then was, into frames. */
#ifndef OPD_FRAMES_PLACER_H
#define OPD_FRAMES_PLACER_H

#include "daemon/frames/moved.h"
#include "daemon/frames/native/kernel.h"
#include "daemon/frames/native/unwinder.h"
#include "daemon/frames/runtime/scripts.h"
#include "daemon/record/options.h"
#include "daemon/track/kernel.h"
#include "daemon/track/tracker.h"

#define OPD_OUTSIDE "outside"

enum opd_mode { OPD_MODE_USER, OPD_MODE_KERNEL, OPD_MODE_GUEST };

static inline enum opd_mode opd_sample_mode(const struct opd_host *host,
					    const struct opd_record *record)
{
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_KERNEL)
		return OPD_MODE_GUEST;
	/* A counter's skid can carry a sample across a system call, but not its address. */
	if (host->kernel_has_top_bit)
		return record->sample.ip >> 63 ? OPD_MODE_KERNEL : OPD_MODE_USER;
	return mode == PERF_RECORD_MISC_USER ? OPD_MODE_USER : OPD_MODE_KERNEL;
}

/* Whether it is of a process outside our PID namespace. */
static inline bool opd_sample_is_outside(const struct opd_host *host,
					 const struct opd_record *record)
{
	return !record->pid && host->hides_processes;
}

/* A sample with its place in code. */
struct opd_placed {
	const struct opd_record *record;
	const struct opd_thread *thread;
	struct opd_frame *frames; /* the leaf first; good until the next sample is placed */
	uint32_t frame_count;
	enum op_counter unknown; /* why the leaf is unknown; or 0 */
	enum op_counter stack_end; /* 0 if no stack was asked for */
	enum op_counter script; /* how its script frames were found; 0 if it had none */
};

/* The memory of a process whose generated code has been read lately. */
struct opd_open_memory {
	uint64_t exec_id;
	int fd; /* or -1, until the end of the round */
	uint32_t idle_rounds;
};

struct opd_placer {
	const struct opd_host *host;
	const struct opd_collect_options *options;
	struct opd_tracker *tracker;
	struct opd_kernel *kernel;
	struct opd_image *unknown, *outside, *unsampled;
	struct opd_rules rules;
	struct opd_kernel_functions kernel_functions;
	union opd_checked_pages moved_pages;
	OP_TABLE(struct opd_open_memory) memories;
	struct opd_scripts scripts;
	bool finds_scripts; /* its owner sets this, if the processes can be read */

	/* Of the sample that is being placed. */
	struct opd_process *process;
	struct opd_native_stack user_stack;
	struct opd_frame_vec frames;
	size_t first_user_frame; /* the one that is the first of `user_stack` */
};

void opd_placer_init(struct opd_placer *placer, const struct opd_collect_options *options,
		     struct opd_tracker *tracker, struct opd_kernel *kernel);
void opd_placer_deinit(struct opd_placer *placer);

/*
 * The thread is the one that the tracker gave for the sample. `returned_from` is an address in the
 * function from which the sample has just returned, which becomes the leaf; or 0.
 */
void opd_placer_place(struct opd_placer *placer, const struct opd_thread *thread,
		      const struct opd_record *record, uint64_t returned_from,
		      struct opd_placed *ret);
/* Lets go of the files that the round's samples needed. */
void opd_placer_end_round(struct opd_placer *placer);

#endif
