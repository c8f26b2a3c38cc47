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

/*
 * opd_step_by_rule() for a plain rule, in two halves, so that the return address can be judged
 * before the registers are changed. The first gives where the CFA is in the copy, or NULL if the
 * rule is not plain or the frame is not all there.
 */
static inline const uint8_t *opd_plain_frame(const struct opd_arch *arch,
					     const struct opd_stack_copy *stack,
					     const struct opd_rule *rule,
					     const struct opd_regs *regs)
{
	uint64_t cfa = regs->values[rule->cfa_reg] + (uint64_t)(int64_t)rule->cfa_offset;
	uint64_t at = cfa - stack->start;

	if (!rule->return_offset || !opd_regs_has(regs, rule->cfa_reg) ||
	    !opd_regs_has(regs, arch->sp) || cfa < regs->values[arch->sp] || at > stack->size ||
	    (int64_t)at + rule->lowest_offset < 0)
		return NULL;
	return stack->bytes + at;
}

static inline void opd_step_plainly(const struct opd_arch *arch, const struct opd_stack_copy *stack,
				    const struct opd_rule *rule, const uint8_t *cfa,
				    struct opd_regs *regs)
{
	uint64_t known = regs->known & (arch->preserved | UINT64_C(1) << OPD_REG_VG);

	for (const struct opd_save *save = rule->saves; save < rule->saves + rule->save_count;
	     save++) {
		memcpy(&regs->values[save->reg], cfa + save->cfa_offset, sizeof(uint64_t));
		known |= UINT64_C(1) << save->reg;
	}
	regs->values[arch->sp] = stack->start + (uint64_t)(cfa - stack->bytes);
	regs->values[arch->pc] = regs->values[arch->return_column];
	regs->known = (known & ~(UINT64_C(1) << arch->return_column)) | UINT64_C(1) << arch->sp |
		      UINT64_C(1) << arch->pc;
}

#endif
