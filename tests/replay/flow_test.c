/* Rules read from the instructions, against the compiler's own, all over the C library. */
#include <dlfcn.h>
#include <fcntl.h>

#include "daemon/frames/native/cfi.h"
#include "daemon/frames/native/entry.h"
#include "daemon/frames/native/insn.h"
#include "daemon/frames/native/site.h"
#include "libop/elf/frames.h"
#include "tests/unit/test.h"

#define CROSS_LIBRARY "/usr/aarch64-linux-gnu/lib/libc.so.6"

/* A prime, so that it falls on every kind of instruction. */
enum { STRIDE = 37 };

struct survey {
	struct opd_code_file file;
	struct opd_eh_frame frames;
	struct op_interner pool;
	struct opd_text text;
	unsigned functions, decoded, instructions, compared, right, wrong;
};

/* Whether both find the return address in one place. -1 if they count from different registers. */
static int agreement(const struct opd_arch *arch, const struct opd_rule *a,
		     const struct opd_rule *b)
{
	const struct opd_save *in_a = opd_rule_save(a, arch->return_column);
	const struct opd_save *in_b = opd_rule_save(b, arch->return_column);

	if (a->cfa_reg != b->cfa_reg)
		return -1;
	/* Just after it is saved or loaded, a link register is in two places. */
	return a->cfa_offset == b->cfa_offset &&
	       (!in_a || !in_b || in_a->cfa_offset == in_b->cfa_offset);
}

static void compare_at(struct survey *survey, uint64_t elf_vaddr, uint64_t pc, bool in_call)
{
	OP_CLEANUP(opd_unwind_entry_deinit) struct opd_unwind_entry entry = { 0 };
	const struct opd_arch *arch = survey->text.arch;
	struct opd_rule_draft table, code;

	opd_unwind_entry_init(&entry, &survey->frames, elf_vaddr - in_call);
	if (!opd_cfi_decode(&entry, arch, elf_vaddr - in_call, &survey->pool, &table) ||
	    table.rule.kind != OPD_RULE_STEP || table.rule.cfa_ops)
		return;

	bool is_found = opd_flow_to_return(&survey->text, pc, in_call, &code) == OPD_FLOW_FOUND ||
			opd_flow_from_start(&survey->text, 0, pc, in_call, &code);
	int agrees = is_found ? agreement(arch, &table.rule, &code.rule) : 0;

	survey->compared += agrees >= 0;
	survey->right += agrees > 0;
	survey->wrong += is_found && !agrees;
}

static bool survey_function(void *context, const struct op_elf_frame *frame)
{
	struct survey *survey = context;
	bool is_arm64 = survey->file.elf.machine == EM_AARCH64;
	OP_AUTO_BUF bytes = { 0 };
	struct opd_insn insn = { 0 };
	uint64_t start, room, at = 0;

	assert_true(op_elf_locate(&survey->file.elf, frame->start, &start, &room));
	assert_true(op_elf_read(&survey->file.elf, start, frame->size, SIZE_MAX, &bytes));
	for (; at < frame->size; at += insn.size) {
		struct op_cursor code = op_cursor_over(bytes.items + at, bytes.count - at);
		bool in_call = insn.control == OPD_CALLS;

		if (!(is_arm64 ? opd_insn_decode_arm64 : opd_insn_decode_x86_64)(code, &insn))
			break;
		if (insn.control != OPD_PADDING && ++survey->instructions % STRIDE == 0)
			compare_at(survey, frame->start + at, start + at, in_call);
	}
	survey->functions++;
	survey->decoded += at == frame->size;
	return true;
}

static void check_library(const char *path)
{
	OP_AUTO_CLOSE int fd = open(path, O_RDONLY);
	struct survey survey = { 0 };

	assert_true(opd_code_file_init(&survey.file, fd));
	opd_code_file_text(&survey.file,
			   opd_arch_find(survey.file.elf.machine, PERF_SAMPLE_REGS_ABI_64),
			   &survey.text);
	opd_eh_frame_init(&survey.frames, &survey.file.elf);
	opd_eh_frame_load(&survey.frames);
	op_elf_scan_frames(&survey.file.elf, survey_function, &survey);
	opd_eh_frame_deinit(&survey.frames);
	op_interner_deinit(&survey.pool);
	op_elf_deinit(&survey.file.elf);
	print_message("%u of %u functions decoded; of %u rules %u right, %u wrong\n",
		      survey.decoded, survey.functions, survey.compared, survey.right,
		      survey.wrong);
	assert_in_range(survey.compared, 1000, UINT32_MAX);
	assert_in_range(survey.functions - survey.decoded, 0, survey.functions / 500);
	assert_in_range(survey.right, survey.compared * 95 / 100, survey.compared);
	assert_in_range(survey.wrong, 0, survey.compared / 50);
}

TEST(the_code_gives_the_rules_that_the_compiler_wrote)
{
	Dl_info library;

	assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));
	check_library(library.dli_fname);
}

TEST(so_it_does_for_arm64)
{
	if (access(CROSS_LIBRARY, R_OK) != 0) {
		print_message("there is no " CROSS_LIBRARY "\n");
		skip();
	}
	check_library(CROSS_LIBRARY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_code_gives_the_rules_that_the_compiler_wrote),
		cmocka_unit_test(so_it_does_for_arm64),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
