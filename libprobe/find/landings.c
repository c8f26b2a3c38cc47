#include "libprobe/find/landings.h"

#include "libop/base/cursor.h"
#include "libprobe/find/code.h"

enum { MAX_TEXT_SIZE = 512 << 20, MAX_LANDINGS = 256, MAX_FUNCTIONS = 32 };
enum { X86_CALL = 0xe8, X86_JUMP = 0xe9, X86_SHORT_JUMP = 0xeb };
/* The top six bits of the instruction. */
enum { ARM64_BRANCH = 0x05, ARM64_BRANCH_AND_LINK = 0x25 };

void pr_branches_deinit(struct pr_branches *branches)
{
	op_vec_deinit(&branches->all);
	op_table_deinit(&branches->targets);
}

static void add_branch(struct pr_branches *branches, uint64_t target, uint64_t next, bool is_call)
{
	const struct pr_function *function = pr_image_function_at(branches->image, target);

	if (!function || function->address != target)
		return;

	struct pr_branch_target *row = op_table_row(&branches->targets, last, { target, OP_NONE });

	op_vec_push(&branches->all, { next, row->last, is_call });
	row->last = (uint32_t)branches->all.count - 1;
}

/* Decoding a whole image would take seconds, so this takes any bytes that look like a branch. */
static void scan_x86(struct pr_branches *branches, uint64_t address, struct op_cursor code)
{
	while (!code.failed) {
		uint8_t opcode = op_cursor_u8(&code);

		if (opcode != X86_CALL && opcode != X86_JUMP && opcode != X86_SHORT_JUMP)
			continue;

		struct op_cursor rest = code;
		int64_t distance = opcode == X86_SHORT_JUMP ? (int8_t)op_cursor_u8(&rest) :
							      (int32_t)op_cursor_u32(&rest);
		uint64_t next = address + rest.position;

		add_branch(branches, next + (uint64_t)distance, next, opcode == X86_CALL);
	}
}

static void scan_arm64(struct pr_branches *branches, uint64_t address, struct op_cursor code)
{
	for (; !code.failed; address += 4) {
		uint32_t word = op_cursor_u32(&code), opcode = word >> 26;
		int64_t distance = (int32_t)(word << 6) >> 4;

		if (opcode == ARM64_BRANCH || opcode == ARM64_BRANCH_AND_LINK)
			add_branch(branches, address + (uint64_t)distance, address + 4,
				   opcode == ARM64_BRANCH_AND_LINK);
	}
}

static void read_branches(struct pr_branches *branches)
{
	const struct op_elf *elf = &branches->image->elf;
	const struct op_elf_section *text = op_elf_section_named(elf, ".text");
	OP_AUTO_BUF code = { 0 };

	branches->were_read = true;
	if (op_elf_read_section(elf, text, MAX_TEXT_SIZE, &code))
		(elf->machine == EM_AARCH64 ? scan_arm64 : scan_x86)(
			branches, text->elf_vaddr, op_cursor_over(code.items, code.count));
}

void pr_landings_find(struct pr_branches *branches, uint64_t entry, struct op_u64_vec *ret)
{
	OP_AUTO_TABLE(uint64_t) entries = { 0 };

	if (!branches->were_read)
		read_branches(branches);
	op_set_id(&entries, entry);
	for (uint32_t i = 0; i < entries.count && i < MAX_FUNCTIONS; i++) {
		uint32_t row = op_table_find(&branches->targets, last, { entries.items[i], 0 });

		for (uint32_t id = row == OP_NONE ? OP_NONE : branches->targets.items[row].last;
		     id != OP_NONE && ret->count < MAX_LANDINGS;
		     id = branches->all.items[id].earlier) {
			const struct pr_branch *branch = &branches->all.items[id];
			const struct pr_function *holder =
				pr_image_function_at(branches->image, branch->next - 1);

			if (!branch->is_call && holder)
				op_set_id(&entries, holder->address);
			else if (pr_code_begins_instruction(branches->image, branch->next))
				op_vec_push(ret, branch->next);
		}
	}
}
