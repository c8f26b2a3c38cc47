/* What a walk of a stack is given, and the frames that it gives back. */
#ifndef OPD_FRAMES_NATIVE_REQUEST_H
#define OPD_FRAMES_NATIVE_REQUEST_H

#include "daemon/frames/native/rules.h"
#include "daemon/frames/native/step.h"
#include "libop/store/account.h"

struct opd_native_frame {
	uint64_t runtime_addr; /* within the instruction that was running or calling */
	/*
	 * The stack pointer at that instruction, so that the frame's locals lie from here up to its
	 * caller's. It is 0 where that is not known, as for a frame from the kernel's chain.
	 */
	uint64_t sp;
	uint64_t function; /* where its function begins, if a table of rules says so; or 0 */
	uint64_t fp; /* of a frame in anonymous code that a runtime was asked about; or 0 */
};

struct opd_native_stack OP_VEC_BODY(struct opd_native_frame);

/* For `step`: the code is not a runtime's, so the unwinder is on its own. */
#define OPD_VM_NOT_MINE OP_STORED
#define OPD_VM_STEPPED OP_RECEIVED

struct opd_walk_request {
	const struct opd_sample *sample;
	/* The user's part of the kernel's chain: where it was, then return addresses. */
	const uint64_t *chain;
	uint32_t chain_length;
	bool chain_is_full; /* the kernel had no room for more */
	/* The sample's address is the user's, and the CPU recorded it before the interrupt. */
	bool is_precise;
	uint16_t machine;
	uint32_t max_frames;
	struct opd_space space;
	/* May be NULL. Is asked first about each frame in anonymous code; see opd_language. */
	enum op_counter (*step)(void *context, const struct opd_arch *arch,
				const struct opd_stack_copy *stack, bool in_call,
				struct opd_regs *regs);
	void *step_context;
};

#endif
