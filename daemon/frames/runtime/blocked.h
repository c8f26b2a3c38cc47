/*
 * Runs a capture program from outside its process, for a thread that is blocked. Unlike late.h it
 * has the thread's registers, from BPF. A file includes this, then the runtime's walk.h, and
 * defines its function with OPD_BLOCKED_CAPTURE().
 */
#ifndef OPD_FRAMES_RUNTIME_BLOCKED_H
#define OPD_FRAMES_RUNTIME_BLOCKED_H

#define OPD_LATE_CAPTURE opd_walked
#include "daemon/frames/runtime/late.h"
#include "daemon/record/registers.h"

/* A BPF program reads its process with no handle, so the walks pass none along. */
static _Thread_local struct opd_late_state *opd_walked;

/* As in capture.bpf.h. */
#define OPD_CAPTURE_PROGRAM(state) \
	static enum opd_capture_result capture_turn(struct opd_late_state *state)

#define OPD_BLOCKED_CAPTURE(name)                                                 \
	void name(struct opd_late_state *state)                                   \
	{                                                                         \
		opd_walked = state;                                               \
		for (state->turn = 0; state->turn < OPD_MAX_TURNS; state->turn++) \
			if (capture_turn(state) == OPD_CAPTURE_DONE)              \
				return;                                           \
		state->capture.is_cut = true;                                     \
	}

#endif
