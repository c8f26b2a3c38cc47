/*
 * One instruction, decoded only as far as unwinding needs: its length, where control goes next, and
 * what it does to the stack pointer, the frame pointer and the registers that a function must save.
 * libopcodes gives only text, and only for the machine for which it was built.
 */
#ifndef OPD_FRAMES_NATIVE_INSN_H
#define OPD_FRAMES_NATIVE_INSN_H

#include "libop/base/cursor.h"

enum { OPD_MAX_INSN_SIZE = 15 };

enum opd_control {
	OPD_GOES_ON,
	OPD_PADDING,
	OPD_BRANCHES, /* to `distance`, or goes on */
	OPD_JUMPS, /* to `distance` */
	OPD_JUMPS_INDIRECTLY, /* within a switch, or to another function */
	OPD_CALLS, /* `distance`; 0 if the call is indirect */
	OPD_RETURNS, /* or jumps to an imported function, which does */
	OPD_TRAPS,
};

/* Registers go by their DWARF numbers. */
struct opd_effect {
	enum opd_effect_kind {
		OPD_SETS, /* reg = base + offset */
		OPD_LOADS, /* reg = *(base + offset) */
		OPD_STORES, /* *(base + offset) = reg */
		OPD_SETS_CONSTANT, /* reg = offset */
		OPD_ADDS, /* reg += base * offset */
		OPD_SPOILS, /* reg = anything */
	} kind;
	uint8_t reg, base;
	int32_t offset;
};

struct opd_insn {
	enum opd_control control;
	int32_t distance; /* from its own start */
	uint8_t size;
	uint8_t effect_count;
	struct opd_effect effects[3];
};

static inline void opd_insn_add(struct opd_insn *insn, enum opd_effect_kind kind, unsigned reg,
				unsigned base, int32_t offset)
{
	insn->effects[insn->effect_count++] =
		(struct opd_effect){ kind, (uint8_t)reg, (uint8_t)base, offset };
}

/* False if the bytes are no instruction. */
bool opd_insn_decode_x86_64(struct op_cursor code, struct opd_insn *ret);
bool opd_insn_decode_arm64(struct op_cursor code, struct opd_insn *ret);

#endif
