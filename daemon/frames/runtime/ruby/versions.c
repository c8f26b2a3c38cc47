/* Recognises a build of Ruby by its file. */
#include <stdio.h>

#include "daemon/frames/runtime/ruby/ruby.h"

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

static bool inspect(struct opd_exports *file, struct opd_vm_build *build)
{
	struct opd_ruby_layout *layout = (void *)build->plan.layout;
	struct opd_ruby_build *ruby = build->layout;
	uint64_t version_vaddr = opd_exports_find(file, "ruby_api_version").elf_vaddr;
	/* A thread-local variable's address may be 0, so only its size shows that it was found. */
	struct opd_export context = opd_exports_find(file, "ruby_current_ec");
	uint32_t number[2];

	if (!version_vaddr || !opd_exports_read(file, version_vaddr, number, sizeof(number)))
		return false;
	snprintf(build->version, sizeof(build->version), "%u.%u", number[0], number[1]);
	if (!context.size)
		context = opd_exports_find_any(file, "ruby_current_ec");
	*ruby = (struct opd_ruby_build){ opd_exports_find_any(file, "rb_vm_exec"),
					 find_symbols(file) };
	for (const struct version *it = versions; it < versions + OP_ARRAY_SIZE(versions); it++) {
		if (it->major != number[0] || it->minor != number[1])
			continue;
		if (!context.size || !ruby->entry.size) {
			snprintf(build->version, sizeof(build->version), "%u.%u, stripped,",
				 it->major, it->minor);
			return false;
		}
		*layout = it->layout;
		layout->context_offset = context.elf_vaddr;
		build->plan.program = OPD_CAPTURE_RUBY;
		return true;
	}
	return false;
}

const struct opd_language opd_ruby = {
	.name = "Ruby",
	.library = "libruby",
	.symbol = "ruby_run_node",
	.advice = "Ruby 3.1 to 4.0 are, but from 3.3 only if they are not stripped; "
		  "--yjit-perf=map names what YJIT has compiled",
	.layout_size = sizeof(struct opd_ruby_build),
	.state_size = sizeof(struct opd_ruby_state),
	.inspect = inspect,
	.frames = opd_ruby_frames,
};
