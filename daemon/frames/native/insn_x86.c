/* The encodings are those of Intel's Software Developer's Manual, volume 2, appendix A. */
#include "daemon/frames/native/insn.h"

enum { SP = 7, FP = 6, NO_REGISTER = 255 };
enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

/*
 * What follows each opcode, sixteen to a row:
 *
 *	.  nothing	m  ModRM		x  it is not valid
 *	b  a byte	B  ModRM and a byte	p  it is a prefix
 *	w  two bytes	Z  ModRM and z		t  ModRM, and for `test` an immediate
 *	e  three	z  two or four bytes	v  two, four or eight bytes
 *	d  four		a  an address
 */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzx."
				     "mmmmbzxxmmmmbzxx"
				     "mmmmbzpxmmmmbzpx"
				     "mmmmbzpxmmmmbzpx"
				     "pppppppppppppppp"
				     "................"
				     "xx.mppppzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZxBmmmmmmmmmmmm"
				     "..........x....."
				     "aaaa....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBw...BZe.w..bx."
				     "mmmmxxx.mmmmmmmm"
				     "bbbbbbbbddxb...."
				     "p.pp..tt......mm";
static const char two_byte_forms[] = "mmmmx.....x.xm.B"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmxxxxmmmmmmmm"
				     "......x..x.xxxxx"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mmmmmmmm"
				     "dddddddddddddddd"
				     "mmmmmmmmmmmmmmmm"
				     "...mBmmm...mBmmm"
				     "mmmmmmmmmmBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm";

/* From the instruction set's numbers. */
static const uint8_t dwarf_numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };

struct fields {
	unsigned map; /* 0 for one-byte opcodes, then 0f, 0f38 and 0f3a */
	uint8_t opcode, rex;
	bool is_vector, is_short, has_short_address;
	uint8_t extension; /* ModRM's middle field, as part of the opcode */
	uint8_t reg; /* the same, as a register */
	uint8_t direct; /* the other operand, if it is a register */
	uint8_t base; /* or else if it is memory at a register plus `displacement` */
	bool is_rip_relative;
	int32_t displacement, immediate;
};

static int32_t read_signed(struct op_cursor *code, size_t size)
{
	uint64_t value = op_cursor_uint(code, size);

	return size == 1 ? (int8_t)value : size == 2 ? (int16_t)value : (int32_t)value;
}

static void read_opcode(struct op_cursor *code, struct fields *ret)
{
	uint8_t byte;

	while (one_byte_forms[byte = op_cursor_u8(code)] == 'p') {
		ret->rex = (byte & 0xf0) == 0x40 ? byte : 0;
		ret->is_short |= byte == 0x66;
		ret->has_short_address |= byte == 0x67;
	}
	ret->is_vector = byte == 0xc4 || byte == 0xc5 || byte == 0x62;
	if (ret->is_vector) {
		uint8_t first = op_cursor_u8(code);

		ret->map = byte == 0xc5 ? 1 : first & 7;
		op_cursor_bytes(code, byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2);
		byte = op_cursor_u8(code);
	} else if (byte == 0x0f) {
		byte = op_cursor_u8(code);
		ret->map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
		if (ret->map > 1)
			byte = op_cursor_u8(code);
	}
	ret->opcode = byte;
}

static char form_of(const struct fields *fields)
{
	if (!fields->map)
		return fields->is_vector ? 'x' : one_byte_forms[fields->opcode];
	if (fields->map == 1)
		return two_byte_forms[fields->opcode];
	return fields->map == 3 ? 'B' : 'm';
}

static void read_modrm(struct op_cursor *code, struct fields *ret)
{
	uint8_t modrm = op_cursor_u8(code);
	unsigned mode = modrm >> 6, base = modrm & 7, high = ret->rex & REX_B ? 8 : 0;
	bool has_sib = mode != 3 && base == 4, has_index = false;

	ret->extension = modrm >> 3 & 7;
	ret->reg = dwarf_numbers[ret->extension + (ret->rex & REX_R ? 8 : 0)];
	if (mode == 3) {
		ret->direct = dwarf_numbers[base + high];
		return;
	}
	if (has_sib) {
		uint8_t sib = op_cursor_u8(code);

		has_index = (sib >> 3 & 7) != 4 || ret->rex & REX_X;
		base = sib & 7;
	}

	bool has_no_base = !mode && base == 5;

	ret->is_rip_relative = has_no_base && !has_sib;
	if (!has_no_base && !has_index)
		ret->base = dwarf_numbers[base + high];
	if (mode || has_no_base)
		ret->displacement = read_signed(code, mode == 1 ? 1 : 4);
}

static size_t immediate_size(char form, const struct fields *fields)
{
	size_t usual = fields->is_short && !(fields->rex & REX_W) ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return usual;
	case 'v':
		return fields->rex & REX_W ? 8 : usual;
	case 'a':
		return fields->has_short_address ? 4 : 8;
	case 't':
		return fields->extension > 1 ? 0 : fields->opcode & 1 ? usual : 1;
	default:
		return 0;
	}
}

static enum opd_control control_of(const struct fields *fields)
{
	unsigned opcode = fields->opcode;

	if (fields->is_vector || fields->map > 1)
		return OPD_GOES_ON;
	if (fields->map == 1) {
		if (opcode == 0x0b || opcode == 0xb9 || opcode == 0xff) /* ud2, ud1, ud0 */
			return OPD_TRAPS;
		return opcode == 0x1f ? OPD_PADDING : opcode >> 4 == 8 ? OPD_BRANCHES : OPD_GOES_ON;
	}
	if (opcode >> 4 == 7 || (opcode >= 0xe0 && opcode <= 0xe3))
		return OPD_BRANCHES;
	if (opcode == 0xe9 || opcode == 0xeb)
		return OPD_JUMPS;
	if (opcode == 0xe8 || (opcode == 0xff && fields->extension == 2))
		return OPD_CALLS;
	if (opcode == 0xff && fields->extension == 4)
		return fields->is_rip_relative ? OPD_RETURNS : OPD_JUMPS_INDIRECTLY;
	if (opcode == 0xc2 || opcode == 0xc3)
		return OPD_RETURNS;
	if (opcode == 0xcc || opcode == 0xf4) /* int3, hlt */
		return OPD_TRAPS;
	return opcode == 0x90 && !fields->rex ? OPD_PADDING : OPD_GOES_ON;
}

static bool add_push_or_pop(const struct fields *fields, struct opd_insn *ret)
{
	unsigned opcode = fields->opcode;
	unsigned reg = dwarf_numbers[(opcode & 7) + (fields->rex & REX_B ? 8 : 0)];

	if (opcode >> 3 == 0x50 >> 3) {
		opd_insn_add(ret, OPD_SETS, SP, SP, -8);
		opd_insn_add(ret, OPD_STORES, reg, SP, 0);
	} else if (opcode >> 3 == 0x58 >> 3 || opcode == 0xc9) {
		if (opcode == 0xc9) /* leave */
			opd_insn_add(ret, OPD_SETS, SP, FP, 0);
		opd_insn_add(ret, OPD_LOADS, opcode == 0xc9 ? FP : reg, SP, 0);
		opd_insn_add(ret, OPD_SETS, SP, SP, 8);
	} else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
		   (opcode == 0xff && fields->extension == 6)) {
		opd_insn_add(ret, OPD_SETS, SP, SP, -8);
	} else if (opcode == 0x8f || opcode == 0x9d) {
		opd_insn_add(ret, OPD_SETS, SP, SP, 8);
	} else if (opcode == 0xc8) { /* enter */
		opd_insn_add(ret, OPD_SPOILS, SP, 0, 0);
	}
	return ret->effect_count;
}

/* Only the frame pointer is trusted to hold a copy of the stack pointer. */
static void add_move(struct opd_insn *ret, unsigned to, unsigned from, int32_t offset)
{
	if ((to == SP && (from == SP || from == FP)) || (to == FP && from == SP))
		opd_insn_add(ret, OPD_SETS, to, from, offset);
	else if (to == SP || to == FP)
		opd_insn_add(ret, OPD_SPOILS, to, 0, 0);
}

/* For instructions on whole registers. */
static void add_arithmetic(const struct fields *fields, struct opd_insn *ret)
{
	enum { ADD = 0, SUB = 5, CMP = 7 };
	unsigned opcode = fields->opcode;
	bool is_in_frame = fields->base == SP || fields->base == FP;

	if (opcode == 0x89 && is_in_frame) {
		opd_insn_add(ret, OPD_STORES, fields->reg, fields->base, fields->displacement);
	} else if (opcode == 0x8b && is_in_frame && fields->reg != SP) {
		opd_insn_add(ret, OPD_LOADS, fields->reg, fields->base, fields->displacement);
	} else if (opcode == 0x89) {
		add_move(ret, fields->direct, fields->reg, 0);
	} else if (opcode == 0x8b) {
		add_move(ret, fields->reg, fields->direct, 0);
	} else if (opcode == 0x8d) {
		add_move(ret, fields->reg, fields->base, fields->displacement);
	} else if ((opcode == 0x81 || opcode == 0x83) && fields->direct == SP) {
		if (fields->extension == ADD)
			add_move(ret, SP, SP, fields->immediate);
		else if (fields->extension == SUB && fields->immediate != INT32_MIN)
			add_move(ret, SP, SP, -fields->immediate);
		else if (fields->extension != CMP)
			add_move(ret, SP, NO_REGISTER, 0);
	} else if ((opcode < 0x38 && (opcode & 7) == 1 && fields->direct == SP) ||
		   (opcode < 0x38 && (opcode & 7) == 3 && fields->reg == SP) ||
		   (opcode == 0x87 && (fields->reg == SP || fields->direct == SP))) {
		add_move(ret, SP, NO_REGISTER, 0);
	}
}

bool opd_insn_decode_x86_64(struct op_cursor code, struct opd_insn *ret)
{
	struct fields fields = { .reg = NO_REGISTER, .direct = NO_REGISTER, .base = NO_REGISTER };

	read_opcode(&code, &fields);

	char form = form_of(&fields);

	if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
		read_modrm(&code, &fields);
	fields.immediate = read_signed(&code, immediate_size(form, &fields));
	if (form == 'x' || code.failed || code.position > OPD_MAX_INSN_SIZE)
		return false;
	*ret = (struct opd_insn){ .control = control_of(&fields), .size = (uint8_t)code.position };
	if (form == 'b' || form == 'd')
		ret->distance = (int32_t)((uint32_t)fields.immediate + ret->size);
	if (!fields.map && !add_push_or_pop(&fields, ret) && fields.rex & REX_W)
		add_arithmetic(&fields, ret);
	return true;
}
