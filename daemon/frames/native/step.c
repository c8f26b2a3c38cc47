#include "daemon/frames/native/step.h"

#include <dwarf.h>

enum { MAX_OPERANDS = 32 };

struct machine {
	const struct opd_arch *arch;
	const struct opd_stack_copy *stack;
	const struct opd_regs *regs;
	uint64_t cfa;
};

static uint64_t to_word(const struct opd_arch *arch, uint64_t value)
{
	return arch->word_size == 8 ? value : (uint32_t)value;
}

static const uint8_t *find_in(const uint8_t *bytes, uint64_t size, uint64_t at, size_t wanted)
{
	return at < size && size - at >= wanted ? bytes + at : NULL;
}

bool opd_stack_read(const struct opd_stack_copy *stack, const struct opd_arch *arch,
		    uint64_t runtime_addr, uint64_t *ret)
{
	uint64_t addr = to_word(arch, runtime_addr);
	const uint8_t *word =
		find_in(stack->bytes, stack->size, addr - stack->start, arch->word_size);
	uint32_t half;

	for (uint32_t i = 0; !word && i < stack->piece_count; i++) {
		const struct opd_stack_piece *piece = &stack->pieces[i];

		word = find_in(piece->bytes, piece->size, addr - piece->addr, arch->word_size);
	}
	if (!word)
		return false;
	if (arch->word_size == 8) {
		memcpy(ret, word, sizeof(*ret));
	} else {
		memcpy(&half, word, sizeof(half));
		*ret = half;
	}
	return true;
}

/* The operations that compilers, linkers and hand-written rules are known to use. */
static bool combine(uint32_t atom, uint64_t a, uint64_t b, uint64_t *ret)
{
	switch (atom) {
	case DW_OP_plus:
		*ret = a + b;
		return true;
	case DW_OP_minus:
		*ret = a - b;
		return true;
	case DW_OP_mul:
		*ret = a * b;
		return true;
	case DW_OP_and:
		*ret = a & b;
		return true;
	case DW_OP_or:
		*ret = a | b;
		return true;
	case DW_OP_shl:
		*ret = b < 64 ? a << b : 0;
		return true;
	case DW_OP_ge:
		*ret = (int64_t)a >= (int64_t)b;
		return true;
	case DW_OP_lt:
		*ret = (int64_t)a < (int64_t)b;
		return true;
	default:
		return false;
	}
}

/* Leaves a last DW_OP_stack_value to the caller. */
static enum opd_step_result evaluate(const struct machine *machine, const struct opd_op *ops,
				     size_t count, uint64_t *ret)
{
	uint64_t operands[MAX_OPERANDS + 1];
	size_t top = 0; /* operands[0] is never one */

	operands[0] = 0;
	for (const struct opd_op *op = ops; op < ops + count && op->atom != DW_OP_stack_value;
	     op++) {
		if (top == MAX_OPERANDS)
			return OPD_STEP_IMPOSSIBLE;
		if (op->atom == DW_OP_constu || op->atom == DW_OP_call_frame_cfa) {
			operands[++top] = op->atom == DW_OP_constu ? op->number : machine->cfa;
		} else if (op->atom == DW_OP_bregx && op->reg < OPD_MAX_REGS &&
			   opd_regs_has(machine->regs, op->reg)) {
			operands[++top] = machine->regs->values[op->reg] + op->number;
		} else if (top && op->atom == DW_OP_plus_uconst) {
			operands[top] += op->number;
		} else if (top && op->atom == DW_OP_deref) {
			if (!opd_stack_read(machine->stack, machine->arch, operands[top],
					    &operands[top]))
				return OPD_STEP_OUTSIDE_COPY;
		} else if (top && (op->atom == DW_OP_drop ||
				   (top > 1 && combine(op->atom, operands[top - 1], operands[top],
						       &operands[top - 1])))) {
			top--;
		} else {
			return OPD_STEP_IMPOSSIBLE;
		}
	}
	*ret = to_word(machine->arch, operands[top]);
	return top ? OPD_STEPPED : OPD_STEP_IMPOSSIBLE;
}

static enum opd_step_result find_cfa(struct machine *machine, const struct opd_rule *rule)
{
	const struct opd_arch *arch = machine->arch;
	const struct opd_regs *regs = machine->regs;

	if (rule->cfa_ops)
		return evaluate(machine, rule->cfa_ops, rule->cfa_op_count, &machine->cfa);
	if (opd_regs_has(regs, rule->cfa_reg)) {
		machine->cfa = regs->values[rule->cfa_reg] + (uint64_t)(int64_t)rule->cfa_offset;
		return OPD_STEPPED;
	}
	/*
	 * A step by frame pointer loses the stack pointer on arm64; the frame's own record finds
	 * it.
	 */
	if (!rule->has_frame_record || !opd_regs_has(regs, arch->fp))
		return OPD_STEP_IMPOSSIBLE;
	machine->cfa = regs->values[arch->fp] -
		       (uint64_t)(int64_t)opd_rule_save(rule, arch->fp)->cfa_offset;
	return OPD_STEPPED;
}

static enum opd_step_result restore(const struct machine *machine, const struct opd_save *save,
				    uint64_t *ret)
{
	uint64_t place = machine->cfa + (uint64_t)(int64_t)save->cfa_offset;

	if (save->ops) {
		enum opd_step_result result = evaluate(machine, save->ops, save->op_count, &place);

		*ret = place;
		if (result != OPD_STEPPED ||
		    save->ops[save->op_count - 1].atom == DW_OP_stack_value)
			return result;
	}
	if (opd_stack_read(machine->stack, machine->arch, place, ret))
		return OPD_STEPPED;
	/* In an epilogue, rules still give the place of a register that has been popped. */
	if (machine->stack->start - place <= 128 && save->reg != machine->arch->pc &&
	    place != machine->stack->start && opd_regs_has(machine->regs, save->reg)) {
		*ret = machine->regs->values[save->reg];
		return OPD_STEPPED;
	}
	return OPD_STEP_OUTSIDE_COPY;
}

enum opd_step_result opd_step_by_rule(const struct opd_arch *arch,
				      const struct opd_stack_copy *stack,
				      const struct opd_rule *rule, struct opd_regs *regs)
{
	struct machine machine = { arch, stack, regs };
	enum opd_step_result result = find_cfa(&machine, rule);
	uint64_t values[OPD_MAX_REGS], restored = 0, saved = 0;

	if (result != OPD_STEPPED)
		return result;
	for (const struct opd_save *save = rule->saves; save < rule->saves + rule->save_count;
	     save++) {
		result = restore(&machine, save, &values[save->reg]);
		saved |= OPD_BIT(save->reg);
		if (result == OPD_STEPPED)
			restored |= OPD_BIT(save->reg);
		else if (save->reg == arch->return_column || save->reg == arch->pc)
			return result;
	}

	unsigned link = saved & OPD_BIT(arch->pc) ? arch->pc : arch->return_column;

	if (!(saved & OPD_BIT(link)) && (link == arch->pc || !opd_regs_has(regs, link)))
		return OPD_STEP_IMPOSSIBLE;
	/*
	 * A call moves the stack pointer down, or on arm64 leaves it; a signal may change stacks.
	 */
	if (!rule->is_signal_frame && opd_regs_has(regs, arch->sp) &&
	    machine.cfa < regs->values[arch->sp])
		return OPD_STEP_IMPOSSIBLE;
	regs->values[arch->sp] = to_word(arch, machine.cfa);
	for (uint64_t left = restored; left; left &= left - 1)
		regs->values[__builtin_ctzll(left)] = values[__builtin_ctzll(left)];
	regs->values[arch->pc] = regs->values[link];
	regs->known = (regs->known & (arch->preserved | OPD_BIT(OPD_REG_VG)) & ~saved) | restored;
	if (!rule->is_signal_frame)
		regs->known &= ~OPD_BIT(arch->return_column);
	regs->known |= OPD_BIT(arch->sp) | OPD_BIT(arch->pc);
	return OPD_STEPPED;
}

enum opd_step_result opd_step_by_frame_pointer(const struct opd_arch *arch,
					       const struct opd_stack_copy *stack,
					       struct opd_regs *regs)
{
	uint64_t record = regs->values[arch->fp], caller_record, return_addr;

	/*
	 * Without the stack pointer, its old value is still a bound that keeps the walk going up.
	 */
	if (!opd_regs_has(regs, arch->fp) || !record || record % arch->word_size)
		return OPD_STEP_IMPOSSIBLE;
	if (!opd_stack_read(stack, arch, record, &caller_record) ||
	    !opd_stack_read(stack, arch, record + arch->word_size, &return_addr))
		return OPD_STEP_OUTSIDE_COPY;
	if (record < regs->values[arch->sp])
		return OPD_STEP_IMPOSSIBLE;
	regs->values[arch->fp] = caller_record;
	regs->values[arch->pc] = return_addr;
	regs->values[arch->sp] = record + 2 * (uint64_t)arch->word_size;
	regs->known &= OPD_BIT(OPD_REG_VG);
	regs->known |= OPD_BIT(arch->fp) | OPD_BIT(arch->pc) |
		       (arch->record_ends_frame ? OPD_BIT(arch->sp) : 0);
	return OPD_STEPPED;
}
