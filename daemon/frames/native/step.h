/*
 * The stepper: applies a rule to a frame's registers, over the copy of the stack. It does no I/O.
 */
#ifndef OPD_FRAMES_NATIVE_STEP_H
#define OPD_FRAMES_NATIVE_STEP_H

#include "daemon/frames/native/rule.h"
#include "daemon/record/record.h"

struct opd_stack_copy {
	const uint8_t *bytes;
	uint64_t start; /* the sample's stack pointer */
	uint64_t size;
	/* All that was copied, if that is more. */
	const struct opd_stack_piece *pieces;
	uint32_t piece_count;
};

struct opd_regs {
	uint64_t known; /* a bit for each */
	uint64_t values[OPD_MAX_REGS];
};

enum opd_step_result {
	OPD_STEPPED,
	OPD_STEP_OUTSIDE_COPY, /* it needed a word that was not copied */
	OPD_STEP_IMPOSSIBLE,
};

static inline bool opd_regs_has(const struct opd_regs *regs, unsigned reg)
{
	return regs->known >> reg & 1;
}

bool opd_stack_read(const struct opd_stack_copy *stack, const struct opd_arch *arch,
		    uint64_t runtime_addr, uint64_t *ret);

/*
 * Each makes `regs` the caller's, with its return address, perhaps signed, as the PC; or leaves
 * them, and fails. A register that is no longer known keeps the value that it last had.
 */
enum opd_step_result opd_step_by_rule(const struct opd_arch *arch,
				      const struct opd_stack_copy *stack,
				      const struct opd_rule *rule, struct opd_regs *regs);
enum opd_step_result opd_step_by_frame_pointer(const struct opd_arch *arch,
					       const struct opd_stack_copy *stack,
					       struct opd_regs *regs);

#endif
