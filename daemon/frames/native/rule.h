/*
 * How to get from a frame to its caller's, at one instruction. Rules from DWARF, from Go's tables
 * and from the code itself all take this one form. Equal rules are interned as one.
 */
#ifndef OPD_FRAMES_NATIVE_RULE_H
#define OPD_FRAMES_NATIVE_RULE_H

#include "daemon/frames/native/arch.h"
#include "libop/base/intern.h"

/* A DWARF operation. All that read a register are DW_OP_bregx, and all constants DW_OP_constu. */
struct opd_op {
	uint32_t atom, reg;
	uint64_t number;
};

/* Where the caller's value of a register is. Those with no entry are as the ABI leaves them. */
struct opd_save {
	const struct opd_op *ops; /* give its address, or end in DW_OP_stack_value; or else */
	int32_t cfa_offset;
	uint16_t op_count;
	uint16_t reg;
};

enum opd_rule_kind {
	OPD_RULE_STEP,
	OPD_RULE_ROOT, /* there is no caller */
	OPD_RULE_FRAME_POINTER, /* nothing describes this code */
	OPD_RULE_DEAD_END, /* and its frame pointer is known not to be its own */
	OPD_RULE_TRAMPOLINE, /* it has no frame, and traps if its call returns: perhaps a root */
	/* Go's functions that move to another stack. */
	OPD_RULE_SWITCH, /* the frame pointer leads back */
	OPD_RULE_FRAMELESS_SWITCH, /* it does, but it is the caller's */
	OPD_RULE_LOST_SWITCH, /* only the goroutine's saved state leads back */
	OPD_RULE_GROWTH_SWITCH, /* the same, for morestack */
};

struct opd_rule {
	/* Give the caller's stack pointer; or else reg + offset does. */
	const struct opd_op *cfa_ops;
	const struct opd_save *saves;
	int32_t cfa_offset;
	uint16_t cfa_op_count;
	uint16_t cfa_reg;
	uint16_t save_count;
	uint16_t kind;
	uint16_t is_signal_frame; /* the caller was interrupted, and made no call */
	/* The frame pointer is at the caller's one and the return address. */
	uint16_t has_frame_record;
	/*
	 * A plain rule, as most are, finds the CFA from the stack or frame pointer, and the return
	 * address and every other register in the words just below it. These are the offsets of
	 * that address, of the frame pointer and of the lowest word; or 0.
	 */
	int16_t return_offset, fp_offset;
	int32_t lowest_offset;
};

static inline bool opd_rule_is_switch(const struct opd_rule *rule)
{
	return rule->kind == OPD_RULE_SWITCH || rule->kind == OPD_RULE_FRAMELESS_SWITCH ||
	       rule->kind == OPD_RULE_LOST_SWITCH || rule->kind == OPD_RULE_GROWTH_SWITCH;
}

static inline bool opd_rule_breaks_chain(const struct opd_rule *rule)
{
	return rule->kind == OPD_RULE_LOST_SWITCH || rule->kind == OPD_RULE_GROWTH_SWITCH;
}

/* A rule in the making. */
struct opd_rule_draft {
	struct opd_rule rule;
	struct opd_save saves[OPD_MAX_REGS];
	uint64_t start_vaddr, end_vaddr; /* of the code that it is for, if it is from DWARF */
};

/* Starts a rule whose CFA is a register plus an offset. */
void opd_draft_init(struct opd_rule_draft *draft, unsigned cfa_reg, int32_t cfa_offset);
void opd_draft_copy(struct opd_rule_draft *draft, const struct opd_rule *rule);
void opd_draft_save(struct opd_rule_draft *draft, unsigned reg, int32_t cfa_offset);
/* The rule for a function that has `pushed` bytes below its return address, and saved nothing. */
void opd_draft_frameless(struct opd_rule_draft *draft, const struct opd_arch *arch, int32_t pushed);
/* Sets those three offsets of a finished rule, if it is plain. */
void opd_draft_note_if_plain(struct opd_rule_draft *draft, const struct opd_arch *arch);
const struct opd_rule *opd_draft_intern(struct opd_rule_draft *draft, struct op_interner *pool);

/* The entry for a register, or NULL. */
const struct opd_save *opd_rule_save(const struct opd_rule *rule, unsigned reg);
/* What `has_frame_record` should be, as far as the rest of the rule shows. */
bool opd_rule_finds_record(const struct opd_rule *rule, const struct opd_arch *arch);
bool opd_rule_reads(const struct opd_rule *rule, unsigned reg);

#endif
