/*
 * Our unwinder against libdw's, on samples of this program; and its rules for code with no tables.
 */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>

#include "daemon/frames/native/cfi.h"
#include "daemon/frames/native/entry.h"
#include "daemon/frames/native/patterns.h"
#include "daemon/frames/native/rules.h"
#include "daemon/frames/native/step.h"
#include "daemon/source/perf/streams.h"
#include "tests/replay/capture.h"
#include "tests/unit/test.h"

enum { SAMPLES = 1500 };

struct comparison {
	Dwfl *dwfl;
	const struct opd_arch *arch;
	const struct opd_sample *sample;
	struct op_u64_vec expected;
	unsigned seen, whole, identical;
};

static uint64_t register_value(const struct comparison *comparison, unsigned reg)
{
	uint64_t below = (UINT64_C(1) << comparison->arch->perf_numbers[reg]) - 1;

	return comparison->sample
		->user_regs[__builtin_popcountll(comparison->sample->user_regs_mask & below)];
}

static pid_t next_thread(Dwfl *dwfl OP_UNUSED, void *comparison, void **thread)
{
	bool is_first = !*thread;

	*thread = comparison;
	return is_first ? getpid() : 0;
}

static bool read_word(Dwfl *dwfl OP_UNUSED, Dwarf_Addr address, Dwarf_Word *ret, void *context)
{
	const struct comparison *comparison = context;
	struct opd_stack_copy stack = { comparison->sample->user_stack,
					register_value(comparison, comparison->arch->sp),
					comparison->sample->user_stack_size };

	return opd_stack_read(&stack, comparison->arch, address, ret);
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct comparison *comparison = context;
	const struct opd_arch *arch = comparison->arch;
	Dwarf_Word values[OPD_MAX_REGS];

	for (unsigned reg = 0; reg < arch->reg_count; reg++)
		values[reg] = register_value(comparison, reg);
	dwfl_thread_state_register_pc(thread, values[arch->pc]);
	return dwfl_thread_state_registers(thread, 0, arch->return_column + 1U, values);
}

static int add_frame(Dwfl_Frame *frame, void *context)
{
	struct comparison *comparison = context;
	Dwarf_Addr pc;
	bool is_exact;

	if (!dwfl_frame_pc(frame, &pc, &is_exact) ||
	    comparison->expected.count > OPD_DEFAULT_STACK_DEPTH)
		return DWARF_CB_ABORT;

	Dwfl_Module *module = dwfl_addrmodule(comparison->dwfl, pc - !is_exact);
	Dwarf_Addr bias;
	Dwarf_CFI *cfi = module ? dwfl_module_eh_cfi(module, &bias) : NULL;
	OP_AUTO_FREE Dwarf_Frame *rule = NULL;

	/* Where there is no rule libdw guesses, so it is no witness from there on. */
	if (!cfi || dwarf_cfi_addrframe(cfi, pc - !is_exact - bias, &rule) != 0)
		return DWARF_CB_ABORT;
	op_vec_push(&comparison->expected, pc - !is_exact);
	return DWARF_CB_OK;
}

static bool compare_sample(void *context, const struct opd_observed *observed)
{
	struct comparison *comparison = context;

	comparison->sample = &observed->record->sample;
	comparison->expected.count = 0;
	dwfl_getthread_frames(comparison->dwfl, getpid(), add_frame, comparison);
	for (size_t i = 0; i < OP_MIN(comparison->expected.count, observed->frame_count); i++)
		assert_int_equal(observed->frames[i].runtime_addr, comparison->expected.items[i]);
	comparison->seen++;
	comparison->whole += !observed->stack_cut;
	comparison->identical += comparison->expected.count == observed->frame_count;
	return true;
}

/* NOLINTNEXTLINE(readability-function-size): libdw's signature */
static int find_no_debug_file(Dwfl_Module *module OP_UNUSED, void **data OP_UNUSED,
			      const char *name OP_UNUSED, Dwarf_Addr base OP_UNUSED,
			      const char *file OP_UNUSED, const char *link OP_UNUSED,
			      GElf_Word crc OP_UNUSED, char **ret OP_UNUSED)
{
	return -1;
}

TEST(every_frame_is_the_one_that_libdw_finds)
{
	const Dwfl_Callbacks finders = { dwfl_linux_proc_find_elf, find_no_debug_file };
	const Dwfl_Thread_Callbacks readers = { next_thread, NULL, read_word, set_registers };
	struct comparison comparison = {
		dwfl_begin(&finders), opd_arch_find(OPD_NATIVE_MACHINE, PERF_SAMPLE_REGS_ABI_64)
	};
	struct perf_event_attr attr = capture_attr();
	struct op_event_info event = { .name = "signal" };
	OP_AUTO_BUF records = { 0 };
	OP_CLEANUP(opd_streams_deinit) struct opd_streams streams = { 0 };
	OP_AUTO(opd_pipeline) *pipeline = opd_pipeline_create(&(struct opd_pipeline_options){
		.collect.stack_depth = OPD_DEFAULT_STACK_DEPTH,
		.host = &opd_linux_host,
		.observer = { .sample = compare_sample, .context = &comparison },
	});

	capture_samples(capture_hard_work, SAMPLES, &records);
	assert_int_equal(dwfl_linux_proc_report(comparison.dwfl, getpid()), 0);
	dwfl_report_end(comparison.dwfl, NULL, NULL);
	assert_true(dwfl_attach_state(comparison.dwfl, NULL, getpid(), &readers, &comparison));
	opd_streams_init(&streams, pipeline);
	opd_streams_add(&streams, &(struct opd_stream_options){ &attr, &event });
	opd_pipeline_scan(pipeline, getpid());
	opd_pipeline_release(pipeline, UINT64_MAX);
	opd_streams_queue(&streams, 0, records.items, records.count);
	opd_pipeline_release(pipeline, UINT64_MAX);
	print_message("%u whole, %u as long as libdw's\n", comparison.whole, comparison.identical);
	assert_int_equal(comparison.seen, SAMPLES);
	assert_in_range(comparison.whole, SAMPLES * 99 / 100, SAMPLES);
	assert_in_range(comparison.identical, SAMPLES / 2, SAMPLES);
	op_vec_deinit(&comparison.expected);
	dwfl_end(comparison.dwfl);
}

/* NULL if there is none. */
static const struct opd_rule *rule_from(struct opd_eh_frame *frames, uint64_t elf_vaddr,
					struct op_interner *pool)
{
	const struct opd_arch *arch = opd_arch_find(OPD_NATIVE_MACHINE, PERF_SAMPLE_REGS_ABI_64);
	OP_CLEANUP(opd_unwind_entry_deinit) struct opd_unwind_entry entry = { 0 };
	struct opd_rule_draft draft;

	opd_unwind_entry_init(&entry, frames, elf_vaddr);
	return opd_cfi_decode(&entry, arch, elf_vaddr, pool, &draft) ?
		       opd_draft_intern(&draft, pool) :
		       NULL;
}

TEST(rules_are_the_same_from_the_file_from_memory_and_with_no_index)
{
	OP_AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY);
	OP_AUTO_INTERNER pool = { 0 };
	OP_AUTO_ELF elf = { 0 };
	struct opd_eh_frame frames[3];
	unsigned found = 0;

	assert_ok(op_elf_init(&elf, fd));
	assert_true(op_elf_load_sections(&elf));
	for (size_t i = 0; i < 3; i++)
		opd_eh_frame_init(&frames[i], &elf);
	frames[2].row_count = 0;
	opd_eh_frame_load(&frames[1]);
	opd_eh_frame_load(&frames[2]);

	const struct op_elf_section *text = op_elf_section_named(&elf, ".text");

	for (uint64_t at = 0; at < text->size; at += text->size / 2000 + 1) {
		const struct opd_rule *rule = rule_from(&frames[0], text->elf_vaddr + at, &pool);

		assert_ptr_equal(rule_from(&frames[1], text->elf_vaddr + at, &pool), rule);
		assert_ptr_equal(rule_from(&frames[2], text->elf_vaddr + at, &pool), rule);
		found += rule != NULL;
	}
	assert_in_range(found, 1500, 2000);
	for (size_t i = 0; i < 3; i++)
		opd_eh_frame_deinit(&frames[i]);
}

struct table_comparison {
	struct opd_eh_frame frames;
	const struct opd_arch *arch;
	Dwarf_CFI *peer;
	struct op_interner pool;
	unsigned rows;
};

static void compare_register(Dwarf_Frame *expected, const struct opd_rule *rule, unsigned reg)
{
	const struct opd_save *save = opd_rule_save(rule, reg);
	Dwarf_Op room[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(expected, (int)reg, room, &ops, &count), 0);
	assert_int_equal(save != NULL, count != 0);
	if (save && save->ops)
		assert_int_equal(save->op_count, ops->atom == DW_OP_regx ? 2 : count);
	else if (save)
		assert_int_equal(save->cfa_offset, count == 2 ? (int32_t)ops[1].number : 0);
}

static bool compare_rows(void *context, const struct op_elf_frame *function)
{
	struct table_comparison *it = context;
	OP_CLEANUP(opd_unwind_entry_deinit) struct opd_unwind_entry entry = { 0 };
	struct opd_rule_draft draft;

	opd_unwind_entry_init(&entry, &it->frames, function->start);
	for (uint64_t at = function->start, end; at < function->start + function->size; at = end) {
		OP_AUTO_FREE Dwarf_Frame *expected = NULL;
		bool is_signal_frame;
		Dwarf_Op *ops;
		size_t count;

		assert_int_equal(dwarf_cfi_addrframe(it->peer, at, &expected), 0);
		if (dwarf_frame_info(expected, NULL, &end, &is_signal_frame) !=
		    it->arch->return_column)
			break;
		assert_true(opd_cfi_decode(&entry, it->arch, at, &it->pool, &draft));
		assert_int_equal(draft.start_vaddr, at);
		assert_int_equal(draft.end_vaddr, end);
		assert_int_equal(draft.rule.is_signal_frame, is_signal_frame);
		assert_int_equal(dwarf_frame_cfa(expected, &ops, &count), 0);
		assert_int_equal(draft.rule.cfa_op_count ?: 1, count);
		if (!draft.rule.cfa_ops && ops->atom == DW_OP_bregx) {
			assert_int_equal(draft.rule.cfa_reg, ops->number);
			assert_int_equal(draft.rule.cfa_offset, (int32_t)ops->number2);
		}
		for (unsigned reg = 0; reg < it->arch->reg_count; reg++)
			if (reg == it->arch->return_column || it->arch->preserved >> reg & 1)
				compare_register(expected, &draft.rule, reg);
		it->rows++;
	}
	return true;
}

TEST(every_row_of_the_c_library_is_the_one_that_libdw_decodes)
{
	Dl_info library;

	assert_true(dladdr(stdin, &library));

	OP_AUTO_CLOSE int fd = open(library.dli_fname, O_RDONLY);
	OP_AUTO_ELF elf = { 0 };
	struct table_comparison it = { .arch = opd_arch_find(OPD_NATIVE_MACHINE,
							     PERF_SAMPLE_REGS_ABI_64) };

	assert_ok(op_elf_init(&elf, fd));
	assert_true(op_elf_load_sections(&elf));

	OP_AUTO_LIBELF *handle = op_elf_begin(&elf);

	it.peer = dwarf_getcfi_elf(handle);
	opd_eh_frame_init(&it.frames, &elf);
	opd_eh_frame_load(&it.frames);
	op_elf_scan_frames(&elf, compare_rows, &it);
	assert_in_range(it.rows, 1000, UINT32_MAX);
	dwarf_cfi_end(it.peer);
	opd_eh_frame_deinit(&it.frames);
	op_interner_deinit(&it.pool);
}

static int open_own_program(void *context OP_UNUSED, const struct opd_mapping *mapping OP_UNUSED)
{
	return open("/proc/self/exe", O_RDONLY);
}

/* Going down, an epilogue is asked about after the body that follows it, which has another rule. */
TEST(a_row_of_a_table_answers_only_for_its_own_addresses)
{
	const struct opd_arch *arch = opd_arch_find(OPD_NATIVE_MACHINE, PERF_SAMPLE_REGS_ABI_64);
	struct opd_mapping mapping = {
		.end = UINT32_MAX,
		.image = opd_image_create(&(struct op_image){ "self", .kind = OP_IMAGE_FILE }),
	};
	OP_CLEANUP(opd_rules_deinit)
	struct opd_rules rules = { .tables_budget = OPD_UNWIND_TABLES_BUDGET };
	OP_AUTO_CLOSE int fd = open_own_program(NULL, NULL);
	OP_AUTO_INTERNER pool = { 0 };
	OP_AUTO_ELF elf = { 0 };
	OP_CLEANUP(opd_eh_frame_deinit) struct opd_eh_frame frames = { 0 };
	unsigned compared = 0;

	assert_ok(op_elf_init(&elf, fd));
	assert_true(op_elf_load_sections(&elf));
	opd_eh_frame_init(&frames, &elf);
	opd_eh_frame_load(&frames);

	const struct op_elf_section *text = op_elf_section_named(&elf, ".text");

	for (uint64_t at = OP_MIN(text->size, 20000); at--;) {
		const struct opd_rule *rule = rule_from(&frames, text->elf_vaddr + at, &pool);
		struct opd_query query = { OPD_ASK_RULE, arch, &mapping, text->file_offset + at };

		if (!rule)
			continue;

		struct opd_site site = opd_rules_ask(
			&rules, &(struct opd_space){ .open = open_own_program }, &query);

		assert_int_equal(site.rule->cfa_reg, rule->cfa_reg);
		assert_int_equal(site.rule->cfa_offset, rule->cfa_offset);
		assert_int_equal(site.rule->save_count, rule->save_count);
		compared++;
	}
	assert_in_range(compared, 10000, 20000);
	opd_image_unref(mapping.image);
}

static bool is_taken(const char *instructions, size_t size)
{
	/* A common entry with no augmentation, and an entry for the addresses 0x100 to 0x1ff. */
	struct op_elf elf = { .machine = EM_X86_64, .address_size = 8 };
	OP_CLEANUP(opd_eh_frame_deinit) struct opd_eh_frame frames = { &elf, .is_loaded = true };
	OP_CLEANUP(opd_unwind_entry_deinit) struct opd_unwind_entry entry = { 0 };

	op_buf_append(&frames.bytes, "\x0c\0\0\0\0\0\0\0\x01\0\x01\x78\x10\x0c\x07\x08", 16);
	op_buf_uint(&frames.bytes, 20 + size, 4);
	op_buf_uint(&frames.bytes, 20, 4);
	op_buf_uint(&frames.bytes, 0x100, 8);
	op_buf_uint(&frames.bytes, 0x100, 8);
	op_buf_append(&frames.bytes, instructions, size);
	op_vec_push(&frames.rows, { 0x100, 16 });
	opd_unwind_entry_init(&entry, &frames, 0x180);

	OP_AUTO_INTERNER pool = { 0 };
	struct opd_rule_draft draft;

	return opd_cfi_decode(&entry, &opd_arch_x86_64, 0x180, &pool, &draft);
}

/* libdw allocates and fills whatever these call for. */
TEST(an_entry_with_an_absurd_register_or_too_many_saved_rows_is_refused)
{
	char saves[100];

	memset(saves, 0x0a, sizeof(saves));
	assert_true(is_taken("\x07\x03", 2));
	assert_false(is_taken("\x07\xff\xff\xff\x1f", 5));
	assert_true(is_taken(saves, 3));
	assert_false(is_taken(saves, sizeof(saves)));
}

/* The expression is DW_OP_breg7 0. */
TEST(after_an_expression_the_cfa_may_be_given_a_register_but_not_an_offset_alone)
{
	assert_true(is_taken("\x0f\x02\x77\x00\x0d\x07", 6));
	assert_false(is_taken("\x0f\x02\x77\x00\x0e\x10", 6));
}

static struct opd_code code_of(const char *before, const char *after, size_t after_size)
{
	struct opd_code code = { 0 };

	memcpy(code.bytes + OPD_CODE_BEFORE - strlen(before), before, strlen(before));
	memcpy(code.bytes + OPD_CODE_BEFORE, after, after_size);
	return code;
}

/* Steps once from a stack whose Nth word is 1000 + N, with 7 in every other register. */
static struct opd_regs step_with(const struct opd_arch *arch, const struct opd_rule_draft *draft)
{
	uint64_t words[128];
	struct opd_stack_copy stack = { (const uint8_t *)words, 0x8000, sizeof(words) };
	struct opd_regs regs = { UINT64_MAX };

	for (size_t i = 0; i < OP_ARRAY_SIZE(words); i++)
		words[i] = 1000 + i;
	for (size_t i = 0; i < OPD_MAX_REGS; i++)
		regs.values[i] = i == arch->sp ? stack.start : 7;
	assert_int_equal(opd_step_by_rule(arch, &stack, &draft->rule, &regs), OPD_STEPPED);
	return regs;
}

TEST(a_prologue_tells_where_the_return_address_is)
{
	struct opd_code pushing = code_of("", "\x55\x48\x89\xe5", 4),
			pushed = code_of("\x55", "\x48\x89\xe5", 3);
	struct opd_code body = code_of("\x48\x89\xe5", "\x55\x53", 2);
	struct opd_code stored = code_of("\xfd\x7b\xbe\xa9", "\xfd\x03\0\x91", 4);
	struct opd_rule_draft draft;

	assert_true(opd_match_frame_edge(&opd_arch_x86_64, &pushing, &draft));
	assert_int_equal(step_with(&opd_arch_x86_64, &draft).values[16], 1000);
	assert_true(opd_match_frame_edge(&opd_arch_x86_64, &pushed, &draft));
	assert_int_equal(step_with(&opd_arch_x86_64, &draft).values[16], 1001);
	assert_false(opd_match_frame_edge(&opd_arch_x86_64, &body, &draft));
	assert_true(opd_match_frame_edge(&opd_arch_arm64, &stored, &draft));
	assert_int_equal(step_with(&opd_arch_arm64, &draft).values[32], 7);
	assert_int_equal(step_with(&opd_arch_arm64, &draft).values[31], 0x8020);
}

TEST(a_signal_return_with_no_rules_leads_to_the_interrupted_frame)
{
	struct opd_code x86 = code_of("", "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9);
	struct opd_code arm = code_of("", "\x68\x11\x80\xd2\x01\0\0\xd4", 8);
	struct opd_rule_draft draft;

	/*
	 * uc_mcontext has rsp and rip as its words 15 and 16; on arm64, sp and pc after x0 to x30.
	 */
	assert_true(opd_match_signal_return(&opd_arch_x86_64, &x86, true, &draft));
	assert_int_equal(step_with(&opd_arch_x86_64, &draft).values[7], 1005 + 15);
	assert_int_equal(step_with(&opd_arch_x86_64, &draft).values[16], 1005 + 16);
	assert_true(opd_match_signal_return(&opd_arch_arm64, &arm, true, &draft));
	assert_int_equal(step_with(&opd_arch_arm64, &draft).values[32], 1039 + 32);
}

TEST(only_an_indirect_call_can_have_entered_generated_code)
{
	struct opd_code by_register = code_of("\x90\xff\xd0", "", 0),
			by_memory = code_of("\xff\x53\x10", "", 0);
	struct opd_code direct = code_of("\xe8\x10\xff\xff\xff", "", 0);

	assert_true(opd_follows_indirect_call(&opd_arch_x86_64, &by_register));
	assert_true(opd_follows_indirect_call(&opd_arch_x86_64, &by_memory));
	assert_false(opd_follows_indirect_call(&opd_arch_x86_64, &direct));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_frame_is_the_one_that_libdw_finds),
		cmocka_unit_test(rules_are_the_same_from_the_file_from_memory_and_with_no_index),
		cmocka_unit_test(a_row_of_a_table_answers_only_for_its_own_addresses),
		cmocka_unit_test(every_row_of_the_c_library_is_the_one_that_libdw_decodes),
		cmocka_unit_test(
			an_entry_with_an_absurd_register_or_too_many_saved_rows_is_refused),
		cmocka_unit_test(
			after_an_expression_the_cfa_may_be_given_a_register_but_not_an_offset_alone),
		cmocka_unit_test(a_prologue_tells_where_the_return_address_is),
		cmocka_unit_test(a_signal_return_with_no_rules_leads_to_the_interrupted_frame),
		cmocka_unit_test(only_an_indirect_call_can_have_entered_generated_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
