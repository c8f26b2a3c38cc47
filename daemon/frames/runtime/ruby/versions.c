/* Recognises a build of Ruby by its file. */
#include <stdio.h>

#include "daemon/frames/runtime/ruby/ruby.h"

/* How many thread-local words are tried in a stripped file, and how much code is searched. */
enum { MAX_CONTEXT_WORDS = 16, MAX_CODE_SIZE = 1024 };

static const struct version {
	uint32_t major, minor;
	struct opd_ruby_layout layout;
} versions[] = {
	{ 3, 1, { .frame_size = 64, .body_lines = 120, .is_before_3_2 = 1 } },
	{ 3, 2, { .frame_size = 64, .body_lines = 112 } },
	{ 3, 3, { .frame_size = 56, .body_lines = 112 } },
	{ 3, 4, { .frame_size = 56, .body_lines = 112 } },
	{ 4, 0, { .frame_size = 56, .body_lines = 112 } },
};

static struct opd_export find_symbols(struct opd_exports *file)
{
	struct opd_export symbols = opd_exports_find_any(file, "ruby_global_symbols");
	const struct op_elf_section *data = op_elf_section_named(&file->elf, ".data");

	return symbols.size || !data ? symbols : (struct opd_export){ data->elf_vaddr, data->size };
}

static struct opd_export find_constants(const struct op_elf *elf)
{
	struct opd_export all = { 0 };

	op_for_each (header, &elf->headers) {
		if (header->type != PT_LOAD)
			continue;
		if (header->flags & PF_W)
			break;
		if (!all.size)
			all.elf_vaddr = header->elf_vaddr;
		all.size = header->elf_vaddr + header->file_size - all.elf_vaddr;
	}
	return all;
}

/* Where a direct call or jump at these bytes leads, from their address; 0 if they are none. */
static int64_t branch_distance(uint16_t machine, const uint8_t *code, size_t at)
{
	uint32_t word;

	memcpy(&word, code + at + (machine == EM_X86_64), sizeof(word));
	if (machine == EM_X86_64)
		return (code[at] & 0xfe) == 0xe8 ? 5 + (int64_t)(int32_t)word : 0;
	return at % 4 == 0 && (word >> 26 & 31) == 5 ? (int32_t)(word << 6) / 16 : 0;
}

static void find_entry(struct opd_exports *file, struct opd_ruby_build *ret)
{
	uint64_t entry_vaddr = opd_exports_find_any(file, "rb_vm_exec").elf_vaddr;
	struct opd_export caller = opd_exports_find(file, "rb_iseq_eval");
	uint8_t code[MAX_CODE_SIZE + 8] = { 0 };

	if (entry_vaddr) {
		ret->entry_vaddrs[ret->entry_count++] = entry_vaddr;
		return;
	}
	if (caller.size > MAX_CODE_SIZE ||
	    !opd_exports_read(file, caller.elf_vaddr, code, caller.size))
		return;
	for (size_t at = 0; at < caller.size && ret->entry_count < OPD_RUBY_MAX_CANDIDATES; at++) {
		uint64_t offset = at + (uint64_t)branch_distance(file->elf.machine, code, at);

		if (offset >= caller.size)
			ret->entry_vaddrs[ret->entry_count++] = caller.elf_vaddr + offset;
	}
}

static void find_context(struct opd_exports *file, struct opd_ruby_layout *ret)
{
	/* A thread-local variable's address may be 0, so only its size shows that it was found. */
	struct opd_export context = opd_exports_find(file, "ruby_current_ec");

	if (!context.size)
		context = opd_exports_find_any(file, "ruby_current_ec");
	ret->context_offset = (uint32_t)context.elf_vaddr;
	ret->context_words = context.size ? 1 : MAX_CONTEXT_WORDS;
}

static bool inspect(struct opd_exports *file, struct opd_vm_build *build)
{
	struct opd_ruby_layout *layout = (void *)build->plan.layout;
	struct opd_ruby_build *ruby = build->layout;
	uint64_t version_vaddr = opd_exports_find(file, "ruby_api_version").elf_vaddr;
	uint32_t number[2];

	if (!version_vaddr || !opd_exports_read(file, version_vaddr, number, sizeof(number)))
		return false;
	snprintf(build->version, sizeof(build->version), "%u.%u", number[0], number[1]);
	for (const struct version *it = versions; it < versions + OP_ARRAY_SIZE(versions); it++)
		if (it->major == number[0] && it->minor == number[1])
			*layout = it->layout;
	find_context(file, layout);
	find_entry(file, ruby);
	ruby->symbols = find_symbols(file);
	ruby->constants = find_constants(&file->elf);
	if (!layout->frame_size || !ruby->entry_count)
		return false;
	build->plan.program = OPD_CAPTURE_RUBY;
	return true;
}

const struct opd_language opd_ruby = {
	.name = "Ruby",
	.library = "libruby",
	.symbol = "ruby_run_node",
	.advice = "Ruby 3.1 to 4.0 are; in later ones, --yjit-perf names what YJIT has compiled",
	.layout_size = sizeof(struct opd_ruby_build),
	.state_size = sizeof(struct opd_ruby_state),
	.has_relative_paths = true,
	.inspect = inspect,
	.frames = opd_ruby_frames,
	.capture_blocked = opd_ruby_capture_blocked,
	.top_level = "<main>",
};
