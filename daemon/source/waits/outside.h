/*
 * Reads the stack of a thread that is blocked, from outside. The thread is not stopped, so the
 * caller must make sure afterwards that it has not run meanwhile.
 */
#ifndef OPD_SOURCE_WAITS_OUTSIDE_H
#define OPD_SOURCE_WAITS_OUTSIDE_H

#include "daemon/collect/pipeline.h"

enum { OPD_OUTSIDE_MEMORIES = 16 };

struct opd_outside {
	struct opd_pipeline *pipeline;
	uint32_t stack_size; /* as the user chose it; or 0 */
	struct {
		int32_t pid; /* 0 if the slot is free */
		int fd;
	} memories[OPD_OUTSIDE_MEMORIES];
	struct op_buf stack;
};

/* Lets go of the processes' memories. It can be used again. */
void opd_outside_close(struct opd_outside *outside);

/*
 * Gives a sample the stack from `sp` up to `top`, which is 0 if it is not known, and the capture of
 * its runtime. They are good until the next call.
 */
void opd_outside_read(struct opd_outside *outside, const struct opd_blocked_thread *thread,
		      uint64_t sp, uint64_t top, struct opd_record *record);

#endif
