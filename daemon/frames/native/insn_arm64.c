/* The encodings are those of the Arm Architecture Reference Manual, chapter C4. */
#include "daemon/frames/native/insn.h"

enum { FP = 29, LR = 30, SP = 31 };

static unsigned field(uint32_t word, unsigned low, unsigned width)
{
	return word >> low & ((1U << width) - 1);
}

static int32_t signed_field(uint32_t word, unsigned low, unsigned width)
{
	unsigned sign = 1U << (width - 1);

	return (int32_t)(field(word, low, width) ^ sign) - (int32_t)sign;
}

static void read_control(uint32_t word, struct opd_insn *ret)
{
	unsigned target = field(word, 5, 5);

	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		ret->control = word >> 31 ? OPD_CALLS : OPD_JUMPS;
		ret->distance = 4 * signed_field(word, 0, 26);
	} else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) { /* b.cond, cbz */
		ret->control = OPD_BRANCHES;
		ret->distance = 4 * signed_field(word, 5, 19);
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
		ret->control = OPD_BRANCHES;
		ret->distance = 4 * signed_field(word, 5, 14);
	} else if ((word & 0xfefff000) == 0xd63f0000) { /* blr */
		ret->control = OPD_CALLS;
	} else if ((word & 0xfffffbff) == 0xd65f0bff) { /* retaa */
		ret->control = OPD_RETURNS;
	} else if ((word & 0xfebff000) == 0xd61f0000) { /* br, ret */
		/* Import stubs and tail calls go through x16 and x17. */
		ret->control = target == LR || target == 16 || target == 17 ? OPD_RETURNS :
									      OPD_JUMPS_INDIRECTLY;
	} else if ((word & 0xffe0001f) == 0xd4200000 || !(word >> 16)) { /* brk, udf */
		ret->control = OPD_TRAPS;
	} else if (word == 0xd503201f) {
		ret->control = OPD_PADDING;
	}
}

/* A load or store of one register or a pair. */
struct access {
	bool is_load, is_pair;
	bool moves_whole_registers; /* general ones, of 64 bits */
	bool moves_base_before, moves_base_after;
	int32_t offset;
};

static bool read_access(uint32_t word, struct access *ret)
{
	bool is_vector = field(word, 26, 1);
	unsigned size = word >> 30, indexing;

	*ret = (struct access){ .is_load = field(word, 22, 1) };
	if ((word & 0x3a000000) == 0x28000000) {
		indexing = field(word, 23, 2);
		ret->is_pair = true;
		ret->offset = signed_field(word, 15, 7) * (4 << (is_vector ? size : size >> 1));
		ret->moves_whole_registers = !is_vector && size == 2;
	} else if ((word & 0x3b200000) == 0x38000000) {
		indexing = field(word, 10, 2);
		ret->offset = signed_field(word, 12, 9);
		ret->moves_whole_registers = !is_vector && size == 3 && !field(word, 23, 1);
	} else if ((word & 0xff800000) == 0xf9000000) {
		indexing = 0;
		ret->offset = 8 * (int32_t)field(word, 10, 12);
		ret->moves_whole_registers = true;
	} else {
		return false;
	}
	ret->moves_base_after = indexing == 1;
	ret->moves_base_before = indexing == 3;
	return true;
}

static void add_access(uint32_t word, const struct access *access, struct opd_insn *ret)
{
	const unsigned regs[] = { field(word, 0, 5), field(word, 10, 5) };
	unsigned base = field(word, 5, 5);
	bool is_in_frame = base == SP || base == FP;
	int32_t offset = access->moves_base_before || access->moves_base_after ? 0 : access->offset;

	if (is_in_frame && access->moves_base_before)
		opd_insn_add(ret, OPD_SETS, base, base, access->offset);
	for (int i = 0; access->moves_whole_registers && i <= access->is_pair; i++) {
		/* The base itself is loaded last. Here register 31 is zero. */
		int at = access->is_pair && regs[0] == base ? 1 - i : i;

		if (regs[at] != SP && is_in_frame)
			opd_insn_add(ret, access->is_load ? OPD_LOADS : OPD_STORES, regs[at], base,
				     offset + 8 * at);
		else if (regs[at] == LR && access->is_load)
			opd_insn_add(ret, OPD_SPOILS, LR, 0, 0);
	}
	if (is_in_frame && access->moves_base_after)
		opd_insn_add(ret, OPD_SETS, base, base, access->offset);
}

static void add_arithmetic(uint32_t word, struct opd_insn *ret)
{
	unsigned to = field(word, 0, 5), from = field(word, 5, 5);
	int32_t sign = field(word, 30, 1) ? -1 : 1;

	if ((word & 0xbf800000) == 0x91000000 && to >= FP) { /* add, sub */
		if (from == SP || from == FP)
			opd_insn_add(
				ret, OPD_SETS, to, from,
				sign * (int32_t)(field(word, 10, 12) << 12 * field(word, 22, 1)));
		else
			opd_insn_add(ret, OPD_SPOILS, to, 0, 0);
	} else if ((word & 0x7fe00000) == 0x52800000 && to >= 9 && to <= 17) {
		/* The size of a large frame goes through a scratch register. */
		opd_insn_add(ret, OPD_SETS_CONSTANT, to, 0, (int32_t)field(word, 5, 16));
	} else if ((word & 0x7f800000) == 0x72800000 && to != SP) { /* movk */
		opd_insn_add(ret, OPD_SPOILS, to, 0, 0);
	} else if ((word & 0xbfe0ffff) == 0x8b2063ff) { /* add sp, sp, xN */
		opd_insn_add(ret, OPD_ADDS, SP, field(word, 16, 5), sign);
	} else if ((word & 0xbfe0001f) == 0x8b20001f || /* other sums */
		   (word & 0xff80001f) == 0x9200001f || /* and */
		   (word & 0xffa0f81f) == 0x0420501f || /* addvl */
		   (word & 0xffe0ffff) == 0xaa0003fe) { /* mov x30, xN */
		opd_insn_add(ret, OPD_SPOILS, to, 0, 0);
	}
}

bool opd_insn_decode_arm64(struct op_cursor code, struct opd_insn *ret)
{
	uint32_t word = op_cursor_u32(&code);
	struct access access;

	*ret = (struct opd_insn){ .size = 4 };
	read_control(word, ret);
	if (read_access(word, &access))
		add_access(word, &access, ret);
	else
		add_arithmetic(word, ret);
	return !code.failed;
}
