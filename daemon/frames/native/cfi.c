#include "daemon/frames/native/cfi.h"

#include <dwarf.h>

enum { MAX_OPS = 32 };

static struct opd_op simplify(const Dwarf_Op *op)
{
	uint32_t atom = op->atom;

	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
		return (struct opd_op){ DW_OP_bregx, atom - DW_OP_breg0, op->number };
	if (atom == DW_OP_bregx && op->number == OPD_ARM64_VG)
		return (struct opd_op){ DW_OP_bregx, OPD_REG_VG, op->number2 };
	if (atom == DW_OP_bregx)
		return (struct opd_op){ DW_OP_bregx, (uint32_t)op->number, op->number2 };
	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		return (struct opd_op){ DW_OP_constu, 0, atom - DW_OP_lit0 };
	if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		return (struct opd_op){ DW_OP_constu, 0, op->number };
	return (struct opd_op){ atom, 0, op->number };
}

static const struct opd_op *intern_ops(const Dwarf_Op *ops, size_t count, struct op_interner *pool)
{
	struct opd_op simple[MAX_OPS];

	if (!count || count > MAX_OPS)
		return NULL;
	for (size_t i = 0; i < count; i++)
		simple[i] = simplify(&ops[i]);
	return op_intern_bytes(pool, simple, count * sizeof(*simple));
}

static bool fits(uint64_t number)
{
	return (int64_t)number == (int32_t)number;
}

static bool decode_cfa(Dwarf_Frame *frame, const struct opd_arch *arch, struct op_interner *pool,
		       struct opd_rule_draft *ret)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
		return false;

	struct opd_op first = simplify(ops);

	if (count == 1 && first.atom == DW_OP_bregx && first.reg < arch->reg_count &&
	    fits(first.number)) {
		opd_draft_init(ret, first.reg, (int32_t)first.number);
		return true;
	}
	opd_draft_init(ret, 0, 0);
	ret->rule.cfa_ops = intern_ops(ops, count, pool);
	ret->rule.cfa_op_count = (uint16_t)count;
	return ret->rule.cfa_ops;
}

static bool decode_register(Dwarf_Frame *frame, const struct opd_arch *arch, unsigned reg,
			    struct op_interner *pool, struct opd_rule_draft *ret)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, (int)reg, room, &ops, &count) != 0)
		return false;
	/*
	 * libdw also calls undefined what the rules leave unsaid, which for other registers is
	 * "kept".
	 */
	if (!count && ops && reg == arch->return_column)
		ret->rule.kind = OPD_RULE_ROOT;
	if (!count)
		return true;
	if (ops[0].atom == DW_OP_call_frame_cfa &&
	    (count == 1 ||
	     (count == 2 && ops[1].atom == DW_OP_plus_uconst && fits(ops[1].number)))) {
		opd_draft_save(ret, reg, count == 2 ? (int32_t)ops[1].number : 0);
		return true;
	}

	Dwarf_Op in_register[] = { { .atom = DW_OP_bregx, .number = ops[0].number },
				   { .atom = DW_OP_stack_value } };

	if (count == 1 && ops[0].atom == DW_OP_regx) {
		ops = in_register;
		count = OP_ARRAY_SIZE(in_register);
	}

	struct opd_save save = { intern_ops(ops, count, pool), 0, (uint16_t)count, (uint16_t)reg };

	ret->saves[ret->rule.save_count++] = save;
	return save.ops;
}

bool opd_cfi_decode(const struct opd_unwind_entry *entry, const struct opd_arch *arch,
		    uint64_t elf_vaddr, struct op_interner *pool, struct opd_rule_draft *ret)
{
	OP_AUTO_FREE Dwarf_Frame *frame = NULL;
	bool is_signal_frame;

	if (!entry->table || dwarf_cfi_addrframe(entry->table, elf_vaddr, &frame) != 0 ||
	    dwarf_frame_info(frame, &ret->start_vaddr, &ret->end_vaddr, &is_signal_frame) !=
		    arch->return_column ||
	    !decode_cfa(frame, arch, pool, ret))
		return false;
	for (unsigned reg = 0; reg < arch->reg_count; reg++) {
		bool matters = is_signal_frame || reg == arch->return_column || reg == arch->sp ||
			       arch->preserved >> reg & 1;

		if (matters && !decode_register(frame, arch, reg, pool, ret))
			return false;
	}

	/* Some of libdw's back ends spell out that the caller's stack pointer is the CFA. */
	struct opd_save *sp = (struct opd_save *)opd_rule_save(&ret->rule, arch->sp);

	if (sp && sp->op_count == 2 && sp->ops[0].atom == DW_OP_call_frame_cfa)
		*sp = ret->saves[--ret->rule.save_count];
	/* With a state that it restores, libdw also restores where that state's row began. */
	if (entry->restores_state)
		ret->start_vaddr = elf_vaddr;
	ret->rule.is_signal_frame = is_signal_frame;
	ret->rule.has_frame_record = opd_rule_finds_record(&ret->rule, arch);
	return true;
}
