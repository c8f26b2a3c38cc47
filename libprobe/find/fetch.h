/*
 * How to read one value at a hit: a short program for a stack machine, and the type of its result.
 * DWARF, USDT notes and tracepoint formats are all translated to it. It is run either in the
 * kernel, as BPF, or here, on the registers and stack that came with a sample.
 */
#ifndef PR_FETCH_H
#define PR_FETCH_H

#include <stdbool.h>

#include "libop/base/vec.h"

#define PR_MAX_VALUES 48
#define PR_MAX_STRINGS 8
/* With its NUL. */
#define PR_STRING_SIZE 1024
#define PR_MAX_DEPTH 8
#define PR_MAX_OPS 128

enum pr_format {
	PR_SIGNED,
	PR_UNSIGNED,
	PR_HEX,
	PR_FLOAT,
	PR_STRING, /* the program gives its address */
};

struct pr_type {
	enum pr_format format;
	uint32_t size; /* in bytes; for a string, the most that it can have, or 0 */
};

enum pr_opcode {
	PR_OP_CONSTANT,
	PR_OP_REGISTER, /* by perf's number for it */
	PR_OP_RECORD, /* the address of a tracepoint's record */
	PR_OP_PICK, /* copies the item so far below the top */
	PR_OP_LOAD, /* replaces an address with so many bytes from there */
	/* The rest replace two items with one. */
	PR_OP_ADD,
	PR_OP_SUBTRACT,
	PR_OP_MULTIPLY,
	PR_OP_AND,
	PR_OP_OR,
	PR_OP_XOR,
	PR_OP_SHIFT_LEFT,
	PR_OP_SHIFT_RIGHT,
	PR_OP_SHIFT_SIGNED,
};

struct pr_op {
	enum pr_opcode code;
	uint64_t operand;
};

/* With no ops, the value does not exist at this place. */
struct pr_fetch {
	OP_VEC(struct pr_op) ops;
	struct pr_type type;
	bool leaves_frame; /* it reads memory other than the function's own stack frame */
};

static inline bool pr_type_is_string(struct pr_type type)
{
	return type.format == PR_STRING;
}

static inline void pr_fetch_add(struct pr_fetch *fetch, enum pr_opcode code, uint64_t operand)
{
	op_vec_push(&fetch->ops, { code, operand });
}

/* Applies a binary op to the top item and a constant. */
void pr_fetch_apply(struct pr_fetch *fetch, enum pr_opcode code, uint64_t constant);
/* What an op adds to the depth of the stack. */
int pr_op_growth(struct pr_op op);
/* Whether it leaves a result, and keeps within the stack. Only such a program may be run. */
bool pr_fetch_is_sound(const struct pr_fetch *fetch);
bool pr_fetch_equal(const struct pr_fetch *a, const struct pr_fetch *b);

struct pr_machine_state {
	uint64_t register_mask;
	const uint64_t *registers; /* one for each bit of the mask */
	uint64_t stack_addr;
	const uint8_t *stack;
	size_t stack_size;
};

/* False if it needs what the state lacks. */
bool pr_fetch_run(const struct pr_fetch *fetch, const struct pr_machine_state *state,
		  uint64_t *ret);

/* A value that was read. */
struct pr_value {
	bool known;
	bool cut; /* the string went on */
	enum pr_format format;
	union {
		uint64_t number; /* sign-extended, if it is signed */
		double real;
		const char *text;
	};
};

/* From the raw result of a program that is not a string's. */
struct pr_value pr_value_of(struct pr_type type, uint64_t raw);

#endif
