#include "libprobe/find/code.h"

#include <dwarf.h>

#include "libop/base/text.h"
#include "libpp/annotate/disassembler.h"

enum { MAX_FUNCTION_SIZE = 4 << 20, MAX_PARTS = 64 };

enum flow { PLAIN, RETURNS, JUMPS, JUMPS_INDIRECTLY };

struct instruction {
	uint64_t address, target;
	enum flow flow;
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
				   flow_of(text, decoded.target_end) });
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

struct parts {
	const struct pr_function *items[MAX_PARTS];
	size_t count;
	bool has_tail_call;
};

/* Adds the code that a jump leads to. False if that cannot be known. */
static bool follow(struct pr_image *image, const struct instruction *jump, struct parts *parts)
{
	if (jump->flow == JUMPS_INDIRECTLY)
		return has_frame(image, jump->address);

	const struct pr_function *part = pr_image_function_at(image, jump->target);

	for (size_t i = 0; i < parts->count; i++)
		if (parts->items[i] == part)
			return true;
	if (!part || parts->count == MAX_PARTS || part->role >= PR_IFUNC)
		return false;
	/* In stripped code, a cold part is known by being entered with a frame. */
	parts->has_tail_call |=
		part->role != PR_COLD && (part->name || !has_frame(image, jump->address));
	parts->items[parts->count++] = part;
	return true;
}

enum pr_exits pr_code_exits(struct pr_image *image, const struct pr_function *function,
			    struct op_u64_vec *ret)
{
	struct parts parts = { { function }, 1, false };

	for (size_t i = 0; i < parts.count; i++) {
		OP_AUTO_FREE struct instructions code = { 0 };

		if (!decode(image, parts.items[i], &code))
			return PR_EXITS_UNKNOWN;
		op_for_each (instruction, &code)
			if (instruction->flow == RETURNS)
				op_vec_push(ret, instruction->address);
			else if (instruction->flow != PLAIN && !follow(image, instruction, &parts))
				return PR_EXITS_UNKNOWN;
	}
	return parts.has_tail_call ? PR_EXITS_SHARED : PR_EXITS_OWN;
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
