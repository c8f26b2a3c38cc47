/*
 * Runs a capture program from outside its process, for a thread that is blocked. Unlike late.h it
 * has the thread's registers, from BPF. A file includes this, then the runtime's walk.h, and
 * defines its function with OPD_BLOCKED_CAPTURE().
 */
#ifndef OPD_FRAMES_RUNTIME_BLOCKED_H
#define OPD_FRAMES_RUNTIME_BLOCKED_H

#include "daemon/frames/runtime/late.h"
#include "daemon/record/registers.h"

/* A BPF program reads its process with no handle, so the walks pass none along. */
static _Thread_local struct opd_late_state *opd_walked;

/* Each is as its namesake in capture.bpf.h. */
#define OPD_INLINE static inline
#define opd_state opd_late_state
#define opd_layout(state) ((const void *)(state)->vm->build->plan.layout)
#define opd_read(ret, size, addr) opd_late_read(opd_walked, ret, size, addr)
#define opd_try_read(ret, size, addr) (opd_read(ret, size, addr) ? 0L : -1L)
#define opd_read_string(ret, size, addr) \
	(opd_vm_read_string(opd_walked->vm, addr, ret, size) ? (long)strlen(ret) + 1 : -1L)
#define opd_peek(addr) opd_late_peek(opd_walked, addr, 8)
#define opd_peek32(addr) ((uint32_t)opd_late_peek(opd_walked, addr, 4))
#define opd_append opd_late_append
#define opd_append_memory opd_late_append_memory
#define opd_is_new opd_late_is_new
#define opd_keep_new opd_late_keep_new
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
