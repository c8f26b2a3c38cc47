#include "libprobe/find/code.h"

#include <dwarf.h>

#include "libop/base/text.h"
#include "libpp/annotate/disassembler.h"

enum { MAX_FUNCTION_SIZE = 4 << 20, MAX_PARTS = 64 };

enum flow { PLAIN, RETURNS, JUMPS, JUMPS_INDIRECTLY };

struct instruction {
	uint64_t address, target;
	enum flow flow;
	bool is_conditional; /* of a jump */
	bool is_call;
};

struct instructions OP_VEC_BODY(struct instruction);

static enum flow flow_of(const char *text, bool has_target)
{
	static const char *const prefixes[] = { "repz ", "rep ", "bnd " };
	static const char *const jumps[] = { "j", "b ", "b.", "br ", "bra", "cb", "tbz", "tbnz" };

	for (size_t i = 0; i < OP_ARRAY_SIZE(prefixes); i++)
		if (op_starts_with(text, prefixes[i]))
			text += strlen(prefixes[i]);
	if (op_starts_with(text, "ret"))
		return RETURNS;
	/* "notrack jmp" is a switch, which stays in the function; "cbtw" is no jump. */
	for (size_t i = 0; i < OP_ARRAY_SIZE(jumps); i++)
		if (op_starts_with(text, jumps[i]) && !op_starts_with(text, "cbtw"))
			return has_target && !strchr(text, '*') ? JUMPS : JUMPS_INDIRECTLY;
	return PLAIN;
}

static bool is_unconditional(const char *jump)
{
	return strstr(jump, "jmp") || op_starts_with(jump, "b ") || op_starts_with(jump, "br");
}

static bool is_direct_call(const char *text)
{
	return (op_starts_with(text, "call") && !strchr(text, '*')) || op_starts_with(text, "bl ");
}

/* Appends as much as can be decoded, and returns whether that is all of it. */
static bool decode(const struct pr_image *image, const struct pr_function *function,
		   struct instructions *ret)
{
	const struct op_elf *elf = &image->elf;
	OP_AUTO(pp_disassembler) *disassembler = NULL;
	OP_AUTO(op_error) *error = pp_disassembler_create(
		(struct pp_architecture){ elf->machine, elf->address_size, elf->big_endian }, NULL,
		&disassembler);
	OP_AUTO_FREE struct pp_decoded decoded = { 0 };
	OP_AUTO_BUF code = { 0 };
	uint64_t file_offset;

	if (error || !pr_image_offset(image, function->address, &file_offset) ||
	    !op_elf_read(elf, file_offset, function->size, MAX_FUNCTION_SIZE, &code))
		return false;
	for (size_t at = 0; at < code.count; at += decoded.size) {
		pp_disassemble(disassembler, function->address + at, code.items + at,
			       code.count - at, &decoded);

		const char *text = op_buf_text(&decoded.text);

		if (strstr(text, "(bad)") || op_starts_with(text, ".byte"))
			return false;
		op_vec_push(ret, { function->address + at, decoded.target,
				   flow_of(text, decoded.target_end), !is_unconditional(text),
				   is_direct_call(text) });
	}
	return code.count;
}

/* A tail call is made only once the function's frame has been taken down. */
static bool has_frame(struct pr_image *image, uint64_t address)
{
	OP_AUTO_FREE Dwarf_Frame *frame = pr_image_frame(image, address);
	Dwarf_Op *ops;
	size_t count;

	if (!frame || dwarf_frame_cfa(frame, &ops, &count) || !count)
		return false;
	return count > 1 || ops->atom != DW_OP_bregx || ops->number != image->arch->base->sp ||
	       ops->number2 != image->arch->entry_frame_size;
}

/* A function, or a piece of one, that a call can reach by jumps. */
struct part {
	const struct pr_function *code;
	bool is_function; /* it is entered as by a call, and is not a cold piece of another */
	bool is_shared;
};

struct walk {
	struct pr_image *image;
	struct pr_course *course;
	struct part parts[MAX_PARTS];
	size_t count;
};

void pr_course_deinit(struct pr_course *course)
{
	op_table_deinit(&course->points);
}

static void add_roles(struct pr_course *course, uint64_t address, uint32_t roles)
{
	op_table_row(&course->points, roles, { address, 0 })->roles |= roles;
	course->roles |= roles;
}

/* The part that a direct jump leads to, which is added if it is new. NULL if that is not known. */
static const struct part *follow(struct walk *walk, const struct part *from,
				 const struct instruction *jump)
{
	const struct pr_function *code = pr_image_function_at(walk->image, jump->target);

	for (size_t i = 0; i < walk->count; i++)
		if (walk->parts[i].code == code)
			return &walk->parts[i];
	if (!code || walk->count == MAX_PARTS || code->role >= PR_IFUNC)
		return NULL;

	/* In stripped code, a cold part is known by being entered with a frame. */
	bool is_function =
		code->role != PR_COLD && (code->name || !has_frame(walk->image, jump->address));

	walk->course->has_tail_call |= is_function;
	walk->parts[walk->count] =
		(struct part){ code, is_function, is_function || from->is_shared };
	return &walk->parts[walk->count++];
}

/* Returns whether the jump has a role. */
static bool add_jump(struct walk *walk, const struct part *from, const struct instruction *jump)
{
	if (jump->flow == JUMPS_INDIRECTLY && has_frame(walk->image, jump->address))
		return false;

	const struct part *to = jump->flow == JUMPS ? follow(walk, from, jump) : NULL;

	if (to && (!to->is_function || jump->target != to->code->address))
		return false;
	add_roles(walk->course, jump->address, to ? PR_CALL_JUMPS : PR_CALL_LEAVES);
	if (to && to != walk->parts)
		add_roles(walk->course, jump->target, PR_CALL_ARRIVES);
	return true;
}

bool pr_code_course(struct pr_image *image, const struct pr_function *function,
		    struct pr_course *ret)
{
	struct walk walk = { image, ret, { { function, true, false } }, 1 };

	add_roles(ret, function->address, PR_CALL_BEGINS);
	for (const struct part *part = walk.parts; part < walk.parts + walk.count; part++) {
		OP_AUTO_FREE struct instructions code = { 0 };

		if (!decode(image, part->code, &code))
			return false;
		op_for_each (instruction, &code)
			if (instruction->flow == RETURNS)
				add_roles(ret, instruction->address,
					  PR_CALL_ENDS | (part->is_shared ? PR_CALL_IS_SHARED : 0));
			else if (instruction->flow != PLAIN && add_jump(&walk, part, instruction) &&
				 instruction->is_conditional &&
				 instruction + 1 < code.items + code.count)
				add_roles(ret, instruction[1].address, PR_CALL_STAYS);
	}
	return true;
}

bool pr_code_copy_loops(struct pr_image *image, uint64_t entry, Dwarf_Die *copy)
{
	const struct pr_function *function =
		image->is_kernel ? NULL : pr_image_function_at(image, entry);
	OP_AUTO_FREE struct instructions code = { 0 };

	if (function)
		decode(image, function, &code);
	op_for_each (each, &code) {
		if (each->address < entry)
			continue;
		if (dwarf_haspc(copy, each->address - image->slide) <= 0)
			break;
		if (each->flow == JUMPS && each->target == entry)
			return true;
	}
	return false;
}

static void add_cold_part(struct walk *walk, uint64_t address)
{
	const struct pr_function *code = pr_image_function_at(walk->image, address);

	for (size_t i = 0; i < walk->count; i++)
		if (walk->parts[i].code == code)
			return;
	if (code && code->role == PR_COLD && walk->count < MAX_PARTS)
		walk->parts[walk->count++] = (struct part){ code };
}

void pr_code_entry_loop(struct pr_image *image, uint64_t entry, struct pr_course *ret)
{
	const struct pr_function *function =
		image->is_kernel ? NULL : pr_image_function_at(image, entry);
	struct walk walk = { image, ret, { { function } }, function != NULL };

	for (const struct part *part = walk.parts; part < walk.parts + walk.count; part++) {
		OP_AUTO_FREE struct instructions code = { 0 };

		decode(image, part->code, &code);
		op_for_each (jump, &code) {
			if (jump->flow == JUMPS)
				add_cold_part(&walk, jump->target);
			if (jump->flow != JUMPS || jump->target != entry)
				continue;
			add_roles(ret, entry, PR_CALL_LOOPS | PR_CALL_ARRIVES);
			add_roles(ret, jump->address, PR_CALL_LOOPS | PR_CALL_JUMPS);
			if (jump->is_conditional && jump + 1 < code.items + code.count)
				add_roles(ret, jump[1].address, PR_CALL_LOOPS | PR_CALL_STAYS);
		}
	}
}

void pr_code_first_callees(struct pr_image *image, uint64_t entry, Dwarf_Die *copy,
			   struct pr_function_refs *ret)
{
	const struct pr_function *function = pr_image_function_at(image, entry);
	OP_AUTO_FREE struct instructions code = { 0 };

	if (function)
		decode(image, function, &code);
	op_for_each (each, &code) {
		if (each->address < entry ||
		    (copy && dwarf_haspc(copy, each->address - image->slide) <= 0))
			continue;

		bool leads = each->is_call || (each->flow == JUMPS && !each->is_conditional);
		const struct pr_function *callee =
			leads ? pr_image_function_at(image, each->target) : NULL;

		if (callee && callee->name && callee->address == each->target)
			op_vec_push(ret, callee);
		if (each->flow != PLAIN)
			return;
	}
}

bool pr_code_is_boundary(struct pr_image *image, uint64_t address)
{
	const struct pr_function *function = pr_image_function_at(image, address);
	OP_AUTO_FREE struct instructions code = { 0 };

	/* The kernel checks for itself. */
	if (image->is_kernel || !function || function->address == address)
		return true;

	bool is_whole = decode(image, function, &code);

	op_for_each (instruction, &code)
		if (instruction->address >= address)
			return instruction->address == address;
	return !is_whole;
}

bool pr_code_begins_instruction(struct pr_image *image, uint64_t address)
{
	const struct pr_function *function = pr_image_function_at(image, address);
	OP_AUTO_FREE struct instructions code = { 0 };

	if (function)
		decode(image, function, &code);
	op_for_each (instruction, &code)
		if (instruction->address == address)
			return true;
	return false;
}

bool pr_code_loops_back(struct pr_image *image, uint64_t address)
{
	const struct pr_function *function = pr_image_function_at(image, address);
	OP_AUTO_FREE struct instructions code = { 0 };

	if (function)
		decode(image, function, &code);
	op_for_each (instruction, &code)
		if (instruction->flow == JUMPS && instruction->address >= address &&
		    instruction->target <= address && instruction->target >= function->address)
			return true;
	return false;
}
