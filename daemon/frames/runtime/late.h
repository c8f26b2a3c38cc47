/*
 * Capturing without BPF. A runtime's capture is written once, against the calls of
 * daemon/source/bpf/capture.bpf.h. Here are the same calls for a reader outside the process, which
 * runs a moment after the sample, or later still to name what a capture could not.
 */
#ifndef OPD_FRAMES_RUNTIME_LATE_H
#define OPD_FRAMES_RUNTIME_LATE_H

#include "daemon/frames/runtime/read_cache.h"

enum { OPD_LATE_MAX_SIZE = 65528 };

struct opd_late_name {
	uint64_t address, stamp;
};

union opd_late_names OP_TABLE_BODY(struct opd_late_name);

struct opd_late_state {
	struct opd_vm *vm;
	int32_t tid;
	union opd_late_names *sent; /* the names that were sent; NULL sends every one */
	uint64_t thread_hint; /* the runtime's own, from capture to capture; it may be stale */
	bool has_read; /* anything at all */
	/* For blocked.h alone, as in struct opd_state. */
	const uint64_t *regs;
	uint64_t thread_pointer, saved[16];
	uint32_t turn;
	struct opd_read_cache cache; /* for one capture */
	struct opd_capture capture;
	uint8_t bytes[OPD_LATE_MAX_SIZE];
};

/* Readies a state, whatever it held, for one capture. */
void opd_late_begin(struct opd_late_state *state, struct opd_vm *vm, int32_t tid,
		    union opd_late_names *sent);

/* Each is as its namesake in capture.bpf.h. */
bool opd_late_read(struct opd_late_state *state, void *ret, size_t size, uint64_t runtime_addr);
uint64_t opd_late_peek(struct opd_late_state *state, uint64_t runtime_addr, size_t size);
void *opd_late_append(struct opd_late_state *state, size_t size);
bool opd_late_append_memory(struct opd_late_state *state, uint64_t runtime_addr, uint64_t size);
bool opd_late_is_new(struct opd_late_state *state, uint64_t address, uint64_t stamp);
void opd_late_keep_new(struct opd_late_state *state, uint64_t address, uint64_t stamp);
/* Whether this is the pthread_t of the sampled thread, whose thread pointer is out of reach. */
bool opd_late_is_thread(struct opd_late_state *state, uint64_t pthread);

/* A file that includes a runtime's capture first defines this, as the state that reads are for. */
#ifdef OPD_LATE_CAPTURE
#define OPD_INLINE static inline
#define opd_state opd_late_state
#define opd_layout(state) ((const void *)(state)->vm->build->plan.layout)
#define opd_read(ret, size, addr) opd_late_read(OPD_LATE_CAPTURE, ret, size, addr)
#define opd_try_read(ret, size, addr) (opd_read(ret, size, addr) ? 0L : -1L)
#define opd_read_string(ret, size, addr) \
	(opd_vm_read_string(OPD_LATE_CAPTURE->vm, addr, ret, size) ? (long)strlen(ret) + 1 : -1L)
#define opd_peek(addr) opd_late_peek(OPD_LATE_CAPTURE, addr, 8)
#define opd_peek32(addr) ((uint32_t)opd_late_peek(OPD_LATE_CAPTURE, addr, 4))
#define OPD_SCRATCH_LIMIT (OPD_LATE_MAX_SIZE - OPD_MAX_APPEND)
#define opd_scratch(state, used) ((state)->bytes + (used))
#define opd_append opd_late_append
#define opd_append_memory opd_late_append_memory
#define opd_is_new opd_late_is_new
#define opd_keep_new opd_late_keep_new
#endif

#endif
