#include "libprobe/find/fetch.h"

#include "libop/base/cursor.h"

void pr_fetch_apply(struct pr_fetch *fetch, enum pr_opcode code, uint64_t constant)
{
	if (code == PR_OP_ADD && !constant)
		return;
	pr_fetch_add(fetch, PR_OP_CONSTANT, constant);
	pr_fetch_add(fetch, code, 0);
}

int pr_op_growth(struct pr_op op)
{
	return op.code < PR_OP_LOAD ? 1 : op.code == PR_OP_LOAD ? 0 : -1;
}

bool pr_fetch_is_sound(const struct pr_fetch *fetch)
{
	int depth = 0;

	op_for_each (op, &fetch->ops) {
		if ((uint32_t)op->code > PR_OP_SHIFT_SIGNED ||
		    (op->code == PR_OP_PICK && op->operand >= (uint64_t)depth) ||
		    (op->code == PR_OP_LOAD && op->operand - 1 >= 8) ||
		    (op->code == PR_OP_REGISTER && op->operand >= 64))
			return false;
		depth += pr_op_growth(*op);
		if (depth < 1 || depth > PR_MAX_DEPTH)
			return false;
	}
	return depth > 0 && fetch->ops.count <= PR_MAX_OPS;
}

bool pr_fetch_equal(const struct pr_fetch *a, const struct pr_fetch *b)
{
	if (a->ops.count != b->ops.count || a->type.format != b->type.format ||
	    a->type.size != b->type.size)
		return false;
	for (size_t i = 0; i < a->ops.count; i++)
		if (a->ops.items[i].code != b->ops.items[i].code ||
		    a->ops.items[i].operand != b->ops.items[i].operand)
			return false;
	return true;
}

static uint64_t combine(enum pr_opcode code, uint64_t a, uint64_t b)
{
	switch (code) {
	case PR_OP_ADD:
		return a + b;
	case PR_OP_SUBTRACT:
		return a - b;
	case PR_OP_MULTIPLY:
		return a * b;
	case PR_OP_AND:
		return a & b;
	case PR_OP_OR:
		return a | b;
	case PR_OP_XOR:
		return a ^ b;
	case PR_OP_SHIFT_LEFT:
		return a << (b & 63);
	case PR_OP_SHIFT_RIGHT:
		return a >> (b & 63);
	default:
		return (uint64_t)((int64_t)a >> (b & 63));
	}
}

static bool load(const struct pr_machine_state *state, uint64_t *item, size_t size)
{
	struct op_cursor cursor = op_cursor_over(state->stack, state->stack_size);

	op_cursor_seek(&cursor, *item - state->stack_addr);
	*item = op_cursor_uint(&cursor, size);
	return !cursor.failed;
}

bool pr_fetch_run(const struct pr_fetch *fetch, const struct pr_machine_state *state, uint64_t *ret)
{
	uint64_t stack[PR_MAX_DEPTH + 1] = { 0 }, *top = stack;

	if (!pr_fetch_is_sound(fetch))
		return false;
	op_for_each (op, &fetch->ops) {
		uint64_t bit = UINT64_C(1) << (op->operand & 63);

		top += pr_op_growth(*op);
		if (op->code == PR_OP_CONSTANT)
			*top = op->operand;
		else if (op->code == PR_OP_REGISTER && state->register_mask & bit)
			*top = state->registers[__builtin_popcountll(state->register_mask &
								     (bit - 1))];
		else if (op->code == PR_OP_PICK)
			*top = *(top - 1 - op->operand);
		else if (op->code > PR_OP_LOAD)
			*top = combine(op->code, top[0], top[1]);
		else if (op->code != PR_OP_LOAD || !load(state, top, op->operand))
			return false;
	}
	*ret = *top;
	return true;
}

struct pr_value pr_value_of(struct pr_type type, uint64_t raw)
{
	struct pr_value value = { .known = true, .format = type.format };
	unsigned spare = type.size && type.size < 8 ? 64 - 8 * type.size : 0;
	uint32_t low = (uint32_t)raw;
	float single;

	if (type.format == PR_FLOAT && type.size == sizeof(single)) {
		memcpy(&single, &low, sizeof(single));
		value.real = single;
	} else if (type.format == PR_SIGNED) {
		value.number = (uint64_t)((int64_t)(raw << spare) >> spare);
	} else {
		value.number = raw << spare >> spare;
	}
	return value;
}
