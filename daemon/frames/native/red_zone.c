/*
 * A rule may read the caller's stack pointer from just below the stack pointer, where no copy
 * begins. OpenSSL's AVX2 hashes keep it there while they move the stack pointer down their message
 * schedule. They also keep it in the frame proper, where it is the one word that points to a return
 * address.
 */
#include <dwarf.h>

#include "daemon/frames/native/walk.h"

enum { RED_ZONE_SIZE = 128, MAX_FRAME_SIZE = 2048 };

/* 0 unless the rule begins by reading such a word. */
static uint64_t word_in_red_zone(const struct opd_walk *walk, const struct opd_rule *rule)
{
	const struct opd_op *ops = rule->cfa_ops;
	uint64_t sp = walk->regs.values[walk->arch->sp];

	if (rule->cfa_op_count < 2 || ops[0].atom != DW_OP_bregx || ops[0].reg != walk->arch->sp ||
	    ops[1].atom != DW_OP_deref || -ops[0].number - 1 >= RED_ZONE_SIZE)
		return 0;
	return sp + ops[0].number;
}

/* Takes the step as if that word held `value`. */
static bool leads_to_caller(const struct opd_walk *walk, uint64_t word_addr, uint64_t value,
			    struct opd_regs *ret)
{
	struct opd_stack_piece word = { word_addr, (const uint8_t *)&value, sizeof(value) };
	struct opd_stack_copy stack = { walk->stack.bytes, walk->stack.start, walk->stack.size,
					&word, 1 };

	*ret = walk->regs;
	if (opd_step_by_rule(walk->arch, &stack, walk->at.site.rule, ret) != OPD_STEPPED)
		return false;

	struct opd_place caller = opd_walk_locate(walk, ret->values[walk->arch->pc], true);

	return caller.mapping && !opd_is_anonymous(caller.mapping) && caller.site.rule &&
	       !caller.site.follows_no_call;
}

bool opd_walk_step_over_red_zone(const struct opd_walk *walk, struct opd_regs *ret)
{
	uint64_t word_addr = word_in_red_zone(walk, walk->at.site.rule);
	uint64_t sp = walk->regs.values[walk->arch->sp], end = sp + MAX_FRAME_SIZE, found = 0,
		 value;
	struct opd_regs regs;

	/* What lies beyond the first answer is in the callers' frames. */
	for (uint64_t at = sp; word_addr && at < (found ?: end) &&
			       opd_stack_read(&walk->stack, walk->arch, at, &value);
	     at += walk->arch->word_size) {
		if (value <= at || value >= end + MAX_FRAME_SIZE || value == found ||
		    !leads_to_caller(walk, word_addr, value, &regs))
			continue;
		if (found)
			return false;
		found = value;
		*ret = regs;
	}
	return found;
}
