#include "daemon/frames/native/cfi.h"

#include <dwarf.h>

enum { MAX_OPS = 32, MAX_REGISTER = 255, MAX_SAVED_ROWS = 32, OPERAND_BITS = 0x3f };

enum where { KEPT, UNDEFINED, AT_OFFSET, IS_OFFSET, IN_REGISTER, AT_EXPRESSION, IS_EXPRESSION };

/* The number is an offset from the CFA, a register, or the place of an expression. */
struct column {
	uint32_t where;
	int32_t number;
};

struct row {
	struct column cfa; /* IN_REGISTER, plus the offset; or IS_EXPRESSION */
	int32_t cfa_offset;
	/* The last takes whatever is said of the registers that do not matter. */
	struct column columns[OPD_MAX_REGS + 1];
};

struct run {
	const struct opd_unwind_entry *entry;
	struct op_cursor code;
	/* Places count through the common entry's instructions, and then the function's. */
	size_t first_place;
	uint64_t start_vaddr, end_vaddr, wanted_vaddr; /* the first two are the row's */
	struct row row, initial;
	unsigned saved_count;
	struct row saved[MAX_SAVED_ROWS];
};

static int32_t narrowed(struct run *run, uint64_t number)
{
	run->code.failed |= (int64_t)number != (int32_t)number;
	return (int32_t)number;
}

static int32_t factored(struct run *run, uint64_t number)
{
	return narrowed(run, number * (uint64_t)run->entry->cie->data_alignment);
}

static unsigned take_register(struct run *run)
{
	uint64_t reg = op_cursor_varint(&run->code);

	run->code.failed |= reg > MAX_REGISTER;
	return (unsigned)OP_MIN(reg, OPD_MAX_REGS);
}

static int32_t take_expression(struct run *run)
{
	size_t place = run->first_place + run->code.position;

	op_cursor_bytes(&run->code, op_cursor_varint(&run->code));
	return (int32_t)place;
}

/* Starts the next row, or ends the run if that is past the wanted address. */
static void advance(struct run *run, uint64_t steps)
{
	uint64_t next_vaddr = run->start_vaddr + steps * run->entry->cie->code_alignment;

	if (next_vaddr <= run->wanted_vaddr) {
		run->start_vaddr = next_vaddr;
		return;
	}
	run->end_vaddr = OP_MIN(run->end_vaddr, next_vaddr);
	op_cursor_seek(&run->code, run->code.size);
}

/* For the instructions whose first operand is the register that they describe. */
static struct column take_column(struct run *run, uint8_t opcode, unsigned reg)
{
	struct op_cursor *code = &run->code;

	switch (opcode) {
	case DW_CFA_offset_extended:
		return (struct column){ AT_OFFSET, factored(run, op_cursor_varint(code)) };
	case DW_CFA_offset_extended_sf:
		return (struct column){ AT_OFFSET, factored(run, op_cursor_sleb(code)) };
	case DW_CFA_GNU_negative_offset_extended:
		return (struct column){ AT_OFFSET, factored(run, -op_cursor_varint(code)) };
	case DW_CFA_val_offset:
		return (struct column){ IS_OFFSET, factored(run, op_cursor_varint(code)) };
	case DW_CFA_val_offset_sf:
		return (struct column){ IS_OFFSET, factored(run, op_cursor_sleb(code)) };
	case DW_CFA_register:
		return (struct column){ IN_REGISTER, (int32_t)take_register(run) };
	case DW_CFA_expression:
		return (struct column){ AT_EXPRESSION, take_expression(run) };
	case DW_CFA_val_expression:
		return (struct column){ IS_EXPRESSION, take_expression(run) };
	case DW_CFA_restore_extended:
		return run->initial.columns[reg];
	case DW_CFA_undefined:
		return (struct column){ UNDEFINED };
	default:
		code->failed |= opcode != DW_CFA_same_value;
		return (struct column){ KEPT };
	}
}

static void define_cfa(struct run *run, uint8_t opcode)
{
	struct row *row = &run->row;

	if (opcode == DW_CFA_def_cfa_expression) {
		row->cfa = (struct column){ IS_EXPRESSION, take_expression(run) };
		return;
	}
	/*
	 * An offset alone has no meaning after an expression. A register alone takes the offset
	 * from before that, as in libgcc's unwinder, and libgcrypt's assembly relies on it.
	 */
	if (opcode == DW_CFA_def_cfa_offset || opcode == DW_CFA_def_cfa_offset_sf)
		run->code.failed |= row->cfa.where != IN_REGISTER;
	else
		row->cfa = (struct column){ IN_REGISTER, (int32_t)take_register(run) };
	if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
		row->cfa_offset = factored(run, op_cursor_sleb(&run->code));
	else if (opcode != DW_CFA_def_cfa_register)
		row->cfa_offset = narrowed(run, op_cursor_varint(&run->code));
}

static void follow_extended(struct run *run, uint8_t opcode)
{
	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_GNU_window_save: /* on arm64, the signing of the return address */
		break;
	case DW_CFA_GNU_args_size:
		op_cursor_varint(&run->code);
		break;
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		advance(run, op_cursor_uint(&run->code, 1U << (opcode - DW_CFA_advance_loc1)));
		break;
	case DW_CFA_remember_state:
		run->code.failed |= run->saved_count == MAX_SAVED_ROWS;
		if (!run->code.failed)
			run->saved[run->saved_count++] = run->row;
		break;
	case DW_CFA_restore_state:
		run->code.failed |= !run->saved_count;
		if (!run->code.failed)
			run->row = run->saved[--run->saved_count];
		break;
	case DW_CFA_def_cfa ... DW_CFA_def_cfa_expression:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_offset_sf:
		define_cfa(run, opcode);
		break;
	default: {
		unsigned reg = take_register(run);

		run->row.columns[reg] = take_column(run, opcode, reg);
	}
	}
}

static bool follow(struct run *run, struct op_cursor code)
{
	for (run->code = code; op_cursor_left(&run->code);) {
		uint8_t opcode = op_cursor_u8(&run->code);
		unsigned operand = opcode & OPERAND_BITS, reg = OP_MIN(operand, OPD_MAX_REGS);

		if (opcode - operand == DW_CFA_advance_loc)
			advance(run, operand);
		else if (opcode - operand == DW_CFA_offset)
			run->row.columns[reg] = take_column(run, DW_CFA_offset_extended, reg);
		else if (opcode - operand == DW_CFA_restore)
			run->row.columns[reg] = run->initial.columns[reg];
		else
			follow_extended(run, opcode);
	}
	return !run->code.failed;
}

/* The stepper gives up at an operation that it does not know, so what follows one may be misread.
 */
static struct opd_op take_op(struct op_cursor *code)
{
	struct opd_op op = { op_cursor_u8(code) };

	if (op.atom == DW_OP_bregx || (op.atom >= DW_OP_breg0 && op.atom <= DW_OP_breg31)) {
		uint64_t reg =
			op.atom == DW_OP_bregx ? op_cursor_varint(code) : op.atom - DW_OP_breg0;

		op.reg = reg == OPD_ARM64_VG ? OPD_REG_VG : (uint32_t)OP_MIN(reg, MAX_REGISTER);
		return (struct opd_op){ DW_OP_bregx, op.reg, op_cursor_sleb(code) };
	}
	if (op.atom >= DW_OP_lit0 && op.atom <= DW_OP_lit31)
		return (struct opd_op){ DW_OP_constu, 0, op.atom - DW_OP_lit0 };
	if (op.atom >= DW_OP_const1u && op.atom <= DW_OP_const8s) {
		/* They come in pairs by size, the unsigned one first. */
		unsigned index = op.atom - DW_OP_const1u, size = 1U << index / 2;
		uint64_t sign = (uint64_t)(index % 2) << (8 * size - 1);

		return (struct opd_op){ DW_OP_constu, 0,
					(op_cursor_uint(code, size) ^ sign) - sign };
	}
	if (op.atom == DW_OP_consts)
		return (struct opd_op){ DW_OP_constu, 0, op_cursor_sleb(code) };
	if (op.atom == DW_OP_constu || op.atom == DW_OP_plus_uconst)
		op.number = op_cursor_varint(code);
	return op;
}

struct expression {
	struct opd_op ops[MAX_OPS + 1];
	uint16_t count;
};

static bool add_expression(const struct opd_unwind_entry *entry, size_t place,
			   struct expression *ret)
{
	size_t common_size = entry->cie->instructions.size;
	struct op_cursor code =
		place < common_size ? entry->cie->instructions : entry->instructions;

	op_cursor_seek(&code, place < common_size ? place : place - common_size);
	code = op_cursor_slice(&code, op_cursor_varint(&code));
	while (op_cursor_left(&code) && ret->count < MAX_OPS)
		ret->ops[ret->count++] = take_op(&code);
	return code.size && !code.failed && !op_cursor_left(&code);
}

static const struct opd_op *intern(const struct expression *expression, struct op_interner *pool)
{
	return op_intern_bytes(pool, expression->ops, expression->count * sizeof(*expression->ops));
}

static bool draft_cfa(const struct run *run, const struct opd_arch *arch, struct op_interner *pool,
		      struct opd_rule_draft *ret)
{
	const struct row *row = &run->row;
	struct expression cfa;

	cfa.count = 0;
	if (row->cfa.where == IN_REGISTER)
		cfa.ops[cfa.count++] = (struct opd_op){ DW_OP_bregx, (uint32_t)row->cfa.number,
							(uint64_t)row->cfa_offset };
	else if (row->cfa.where != IS_EXPRESSION ||
		 !add_expression(run->entry, (size_t)row->cfa.number, &cfa))
		return false;
	if (cfa.count == 1 && cfa.ops->atom == DW_OP_bregx && cfa.ops->reg < arch->reg_count &&
	    (int64_t)cfa.ops->number == (int32_t)cfa.ops->number) {
		opd_draft_init(ret, cfa.ops->reg, (int32_t)cfa.ops->number);
		return true;
	}
	opd_draft_init(ret, 0, 0);
	ret->rule.cfa_ops = intern(&cfa, pool);
	ret->rule.cfa_op_count = cfa.count;
	return true;
}

/* For the rarer ways to find a register, which all become expressions. */
static bool draft_computed(const struct run *run, unsigned reg, struct op_interner *pool,
			   struct opd_rule_draft *ret)
{
	struct column column = run->row.columns[reg];
	struct expression value = { { { DW_OP_call_frame_cfa } }, 1 };

	if (column.where == IN_REGISTER)
		value.ops[0] = (struct opd_op){ DW_OP_bregx, (uint32_t)column.number };
	else if (column.where == IS_OFFSET)
		value.ops[value.count++] =
			(struct opd_op){ DW_OP_plus_uconst, 0, (uint64_t)column.number };
	else if (!add_expression(run->entry, (size_t)column.number, &value))
		return false;
	if (column.where != AT_EXPRESSION)
		value.ops[value.count++] = (struct opd_op){ DW_OP_stack_value };
	ret->saves[ret->rule.save_count++] =
		(struct opd_save){ intern(&value, pool), 0, value.count, (uint16_t)reg };
	return true;
}

static bool draft_registers(const struct run *run, const struct opd_arch *arch,
			    struct op_interner *pool, struct opd_rule_draft *ret)
{
	uint64_t matter = run->entry->cie->is_signal_frame ?
				  (UINT64_C(1) << arch->reg_count) - 1 :
				  arch->preserved | UINT64_C(1) << arch->return_column |
					  UINT64_C(1) << arch->sp;

	for (; matter; matter &= matter - 1) {
		unsigned reg = (unsigned)__builtin_ctzll(matter);
		struct column column = run->row.columns[reg];
		/* That the caller's stack pointer is the CFA goes without saying. */
		bool is_usual = reg == arch->sp && column.where == IS_OFFSET && !column.number;

		if (column.where == UNDEFINED && reg == arch->return_column)
			ret->rule.kind = OPD_RULE_ROOT;
		else if (column.where == AT_OFFSET)
			opd_draft_save(ret, reg, column.number);
		else if (column.where > AT_OFFSET && !is_usual &&
			 !draft_computed(run, reg, pool, ret))
			return false;
	}
	return true;
}

bool opd_cfi_decode(const struct opd_unwind_entry *entry, const struct opd_arch *arch,
		    uint64_t elf_vaddr, struct op_interner *pool, struct opd_rule_draft *ret)
{
	struct run run; /* too large to clear */

	if (elf_vaddr - entry->start_vaddr >= entry->size ||
	    entry->cie->return_column != arch->return_column)
		return false;
	run.entry = entry;
	run.first_place = run.saved_count = 0;
	run.start_vaddr = entry->start_vaddr;
	run.end_vaddr = entry->start_vaddr + entry->size;
	run.wanted_vaddr = elf_vaddr;
	run.row = run.initial = (struct row){ 0 };
	if (!follow(&run, entry->cie->instructions))
		return false;
	run.initial = run.row;
	run.first_place = entry->cie->instructions.size;
	if (!follow(&run, entry->instructions) || !draft_cfa(&run, arch, pool, ret) ||
	    !draft_registers(&run, arch, pool, ret))
		return false;
	ret->start_vaddr = run.start_vaddr;
	ret->end_vaddr = run.end_vaddr;
	ret->rule.is_signal_frame = entry->cie->is_signal_frame;
	ret->rule.has_frame_record = opd_rule_finds_record(&ret->rule, arch);
	return true;
}
