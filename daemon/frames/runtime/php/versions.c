/* Which PHP a file is, and the offsets in that version's headers. */
#include <stdio.h>

#include "daemon/frames/runtime/php/php.h"

/* The tables of fileinfo, mbstring and the time zones may be linked in. */
#define MAX_SEARCHED_SIZE ((uint64_t)64 << 20)
#define BANNER "X-Powered-By: PHP/"

enum { BANNER_ROOM = 32 };

static const struct version {
	const char *name;
	struct opd_php_offsets offsets;
} versions[] = {
	{ "7.4", { 488, 60, 64, 136, 48, 64, 160, 200 } },
	{ "8.0", { 488, 68, 72, 144, 56, 56, 152, 192 } },
	{ "8.1", { 488, 68, 72, 144, 56, 56, 152, 184 } },
	{ "8.2", { 488, 80, 88, 152, 72, 56, 152, 184 } },
	{ "8.3", { 488, 76, 80, 144, 72, 56, 152, 184 } },
	{ "8.4", { 488, 96, 104, 168, 88, 56, 152, 184 } },
	{ "8.5", { 512, 96, 104, 168, 88, 56, 152, 184 } },
};

const struct opd_php_offsets *opd_php_offsets_of(const char *version)
{
	for (size_t i = 0; i < OP_ARRAY_SIZE(versions); i++)
		if (!strcmp(versions[i].name, version))
			return &versions[i].offsets;
	return NULL;
}

/* No symbol holds the version, but every build has the header that it sends to browsers. */
static void find_version(const struct op_elf *elf, struct opd_vm_build *build)
{
	const struct op_elf_section *constants = op_elf_section_named(elf, ".rodata");
	uint64_t size = constants ? OP_MIN(constants->size, MAX_SEARCHED_SIZE) : 0;
	OP_AUTO_BUF part = { 0 };

	for (uint64_t start = 0; start < size; start += OP_ELF_WINDOW_SIZE) {
		if (!op_elf_read(elf, constants->file_offset + start,
				 OP_MIN(size - start, OP_ELF_WINDOW_SIZE + BANNER_ROOM), SIZE_MAX,
				 &part))
			return;

		const char *text = op_buf_text(&part);
		const char *banner = memmem(text, part.count, BANNER, strlen(BANNER));
		char major[4], minor[4], dot;

		if (banner && sscanf(banner, BANNER "%3[0-9].%3[0-9]%c", major, minor, &dot) == 3) {
			snprintf(build->version, sizeof(build->version), "%s.%s", major, minor);
			return;
		}
	}
}

bool opd_php_inspect(struct opd_exports *file, struct opd_vm_build *build)
{
	struct opd_php_layout *layout = (void *)build->plan.layout;
	struct opd_php_code *code = build->layout;

	layout->globals_vaddr = opd_exports_find(file, "executor_globals").elf_vaddr;
	layout->request_vaddr = opd_exports_find(file, "sapi_globals").elf_vaddr;
	find_version(&file->elf, build);
	if (!layout->globals_vaddr && *build->version)
		strcat(build->version, " with threads");

	const struct opd_php_offsets *offsets = opd_php_offsets_of(build->version);

	if (!offsets)
		return false;
	layout->offsets = *offsets;
	code->loop = opd_exports_find(file, "execute_ex");
	code->callers[0] = opd_exports_find(file, "zend_execute");
	code->callers[1] = opd_exports_find(file, "zend_call_function");
	code->callers[2] = opd_exports_find(file, "zend_generator_resume");
	opd_php_find_loop_rule(file, code);
	opd_php_list_exports(file, code);
	build->plan.program = OPD_CAPTURE_PHP;
	return true;
}
