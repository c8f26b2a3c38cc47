/*
 * From a thread's own stack back to the goroutine for which it works. Go saves where the goroutine
 * will go on as it leaves it, and the BPF source sends that with the goroutine's stack.
 */
#include "daemon/frames/native/walk.h"

static struct opd_regs registers_of(const struct opd_goroutine *goroutine,
				    const struct opd_arch *arch)
{
	struct opd_regs regs = { OPD_BIT(arch->return_column) | OPD_BIT(arch->pc) |
				 OPD_BIT(arch->sp) };

	regs.values[arch->return_column] = goroutine->lr;
	regs.values[arch->pc] = goroutine->pc;
	regs.values[arch->sp] = goroutine->sp;
	return regs;
}

/* morestack saves the address in the function that called it. */
static bool find_growing_function(const struct opd_walk *walk, const struct opd_regs *regs,
				  struct opd_place *ret)
{
	*ret = opd_walk_locate(walk, regs->values[walk->arch->pc], true);
	return ret->site.is_go && opd_place_callee(ret);
}

/*
 * systemstack and asmcgocall save an address in a dummy function whose frame is like their own.
 * Others, such as those that read the clock, save nothing, and what is there is then left over. So
 * the caller is believed only if it had called the very function that the walk is at.
 */
static bool find_caller_of_switch(const struct opd_walk *walk, struct opd_regs *regs,
				  struct opd_place *ret)
{
	struct opd_place dummy = opd_walk_locate(walk, regs->values[walk->arch->pc], false);

	if (!dummy.site.is_go || dummy.site.rule->kind != OPD_RULE_STEP ||
	    opd_step_by_rule(walk->arch, &walk->stack, dummy.site.rule, regs) != OPD_STEPPED)
		return false;
	*ret = opd_walk_locate(walk, regs->values[walk->arch->pc], true);
	return opd_place_callee(ret) == opd_place_function(&walk->at);
}

bool opd_walk_enter_goroutine(struct opd_walk *walk, enum op_counter *ret)
{
	const struct opd_goroutine *goroutine = walk->request->sample->goroutine;
	bool is_growing = walk->at.site.rule->kind == OPD_RULE_GROWTH_SWITCH;
	struct opd_place caller;

	if (!goroutine || walk->is_in_goroutine)
		return false;
	/* That is also how a goroutine is preempted, and the scheduler has then set it aside. */
	if (is_growing && goroutine->is_absent) {
		*ret = OP_STACK_WHOLE;
		return true;
	}

	struct opd_regs regs = registers_of(goroutine, walk->arch);

	if (!goroutine->sp || !(is_growing ? find_growing_function(walk, &regs, &caller) :
					     find_caller_of_switch(walk, &regs, &caller)))
		return false;
	walk->regs = regs;
	walk->is_in_goroutine = true;
	walk->has_switched = false;
	*ret = opd_walk_enter(walk, &caller, regs.values[walk->arch->sp]);
	return true;
}
