/*
 * Samples that only some hardware gives, replayed over small made-up programs: precise ones, and
 * arm64's with signed return addresses and frames that hold SVE's vectors.
 */
#include <sys/mman.h>

#include "daemon/collect/pipeline.h"
#include "daemon/frames/native/arch.h"
#include "libop/base/file.h"
#include "tests/replay/records.h"
#include "tests/unit/test.h"

#define BASE UINT64_C(0x4000000000)
#define KERNEL UINT64_C(0xffffffff81000000)
#define STACK UINT64_C(0x7000000000)
#define USER_PART ((uint64_t)PERF_CONTEXT_USER)
#define KERNEL_PART ((uint64_t)PERF_CONTEXT_KERNEL)
#define BYTES(text) text, sizeof(text) - 1

enum { PID = 10, FUNCTION_SIZE = 0x100, TEXT_START = 0x1000, TEXT_END = 0x1600 };

/* Each has the next FUNCTION_SIZE bytes, and one rule for them all. */
struct function {
	const char *code;
	size_t code_size;
	const char *rule;
	size_t rule_size;
};

/* 1000 calls 1100, which calls 1200, which calls the leaves 1300 and 1400. Nothing calls 1500. */
static const struct function x86_program[] = {
	{ BYTES("\xe8\xfb\0\0\0"), BYTES("\x0c\x07\x08\x07\x10") },
	{ BYTES("\xe8\xfb\0\0\0"), BYTES("\x0c\x07\x10\x90\x01") },
	{ BYTES("\xe8\xfb\0\0\0\xe8\xf6\x01\0\0\x90\x90"), BYTES("\x0c\x07\x20\x90\x01") },
	{ BYTES("\xc3"), BYTES("\x0c\x07\x08\x90\x01") },
	{ BYTES("\xc3"), BYTES("\x0c\x07\x08\x90\x01") },
	{ BYTES("\xc3"), BYTES("\x0c\x07\x08\x90\x01") },
	{ 0 },
};
#define IN_OUTER 0, 0, 0, BASE + 0x1105, 0, BASE + 0x1005

/* 1000 calls 1100, which calls 1200, whose frame is 16 + 8 * VG bytes, or 1300, whose is 16. */
static const struct function arm64_program[] = {
	{ BYTES("\x40\0\0\x94"), BYTES("\x0c\x1f\0\x07\x1e") },
	{ BYTES("\x40\0\0\x94\x7f\0\0\x94"), BYTES("\x0c\x1f\x10\x9e\x01") },
	{ BYTES(""), BYTES("\x0f\x08\x8f\x10\x92\x2e\0\x38\x1e\x22\x9e\x01") },
	{ BYTES(""), BYTES("\x0c\x1f\x10\x9e\x01") },
	{ 0 },
};

static void put_entry(struct op_buf *file, const struct op_buf *entry)
{
	op_buf_uint(file, entry->count, 4);
	op_buf_append(file, entry->items, entry->count);
}

static void put_rules(struct op_buf *file, uint16_t machine, const struct function *functions)
{
	OP_AUTO_BUF entry = { 0 };

	op_buf_append(&entry, BYTES("\xff\xff\xff\xff\x01\0\x01\x78"));
	op_buf_uint(&entry, machine == EM_AARCH64 ? 30 : 16, 4);
	put_entry(file, &entry);
	for (size_t i = 0; functions[i].code; i++) {
		entry.count = 0;
		op_buf_uint(&entry, 0, 4);
		op_buf_uint(&entry, TEXT_START + i * FUNCTION_SIZE, 8);
		op_buf_uint(&entry, FUNCTION_SIZE, 8);
		op_buf_append(&entry, functions[i].rule, functions[i].rule_size);
		put_entry(file, &entry);
	}
}

static int make_program(uint16_t machine, const struct function *functions)
{
	struct {
		Elf64_Ehdr file;
		Elf64_Phdr segment;
		Elf64_Shdr sections[4];
		char names[32];
	} head = { .names = "\0.text\0.debug_frame" };
	OP_AUTO_BUF file = { 0 };
	int fd = memfd_create("program", 0);

	memset(op_buf_extend(&file, TEXT_END), 0, TEXT_END);
	for (size_t i = 0; functions[i].code; i++)
		memcpy(file.items + TEXT_START + i * FUNCTION_SIZE, functions[i].code,
		       functions[i].code_size);
	put_rules(&file, machine, functions);
	head.file = (Elf64_Ehdr){ ELFMAG "\2\1\1",
				  ET_DYN,
				  machine,
				  EV_CURRENT,
				  .e_phoff = sizeof(Elf64_Ehdr),
				  .e_shoff = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr),
				  .e_ehsize = sizeof(Elf64_Ehdr),
				  sizeof(Elf64_Phdr),
				  1,
				  sizeof(Elf64_Shdr),
				  4,
				  3 };
	head.segment = (Elf64_Phdr){ PT_LOAD, PF_R | PF_X, .p_filesz = TEXT_END, TEXT_END };
	head.sections[1] =
		(Elf64_Shdr){ 1, SHT_PROGBITS, 0, TEXT_START, TEXT_START, TEXT_END - TEXT_START };
	head.sections[2] = (Elf64_Shdr){ 7, SHT_PROGBITS, 0, 0, TEXT_END, file.count - TEXT_END };
	head.sections[3] = (Elf64_Shdr){
		0, SHT_STRTAB, 0, 0, sizeof(head) - sizeof(head.names), sizeof(head.names)
	};
	memcpy(file.items, &head, sizeof(head));
	assert_true(op_write_all(fd, file.items, file.count));
	return fd;
}

/* Lists end at their last word that is not 0. */
struct moment {
	uint16_t machine; /* or x86-64 */
	uint64_t ip, vg;
	uint64_t chain[8];
	uint64_t stack[16];
	bool has_no_symbols;
};

struct replayed {
	int fd;
	struct op_buf frames;
};

static int64_t no_offset(void *context OP_UNUSED)
{
	return 0;
}

static int open_program(void *context, int32_t pid OP_UNUSED,
			const struct opd_mmap *mapping OP_UNUSED, uint64_t time_ns OP_UNUSED)
{
	return dup(((struct replayed *)context)->fd);
}

static void describe_kernel(void *context OP_UNUSED, struct opd_kernel_info *ret)
{
	*ret = (struct opd_kernel_info){ .text_start = KERNEL, .text_end = KERNEL + 0x10000 };
}

static void list_kernel_functions(void *context OP_UNUSED, struct op_u64_vec *ret)
{
	for (uint64_t at = 0x9000; at >= 0x8000; at -= FUNCTION_SIZE)
		op_vec_push(ret, KERNEL + at);
}

static bool describe_stack(void *context, const struct opd_observed *observed)
{
	struct op_buf *text = &((struct replayed *)context)->frames;

	for (size_t i = 0; i < observed->frame_count; i++)
		op_buf_printf(text, "%x ", (unsigned)(observed->frames[i].runtime_addr & 0xffff));
	op_buf_puts(text, observed->stack_cut ? "cut" : "whole");
	return true;
}

static uint32_t length_of(const uint64_t *words, uint32_t room)
{
	while (room && !words[room - 1])
		room--;
	return room;
}

static void encode_sample(const struct moment *moment, const struct opd_arch *arch,
			  struct perf_event_attr *attr, struct op_buf *ret)
{
	uint32_t chain_length = length_of(moment->chain, OP_ARRAY_SIZE(moment->chain));
	uint64_t regs[OPD_MAX_REGS] = { [OPD_REG_VG] = moment->vg }, user_ip = moment->ip;
	bool in_kernel = moment->ip >= KERNEL;

	/* The kernel puts the recorded address in the registers, unless it is its own. */
	for (uint32_t i = 0; in_kernel && i < chain_length; i++)
		if (moment->chain[i] == USER_PART)
			user_ip = moment->chain[i + 1];
	regs[arch->perf_numbers[arch->pc]] = user_ip;
	regs[arch->perf_numbers[arch->sp]] = STACK;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user =
		((UINT64_C(1) << OPD_REG_VG) - 1) | (moment->vg ? UINT64_C(1) << OPD_ARM64_VG : 0);
	attr->precise_ip = arch->machine == EM_X86_64 ? 2 : 0;
	replay_encode(
		attr,
		&(struct opd_record){
			PERF_RECORD_SAMPLE,
			in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, 0, 3, PID, PID,
			.sample = { moment->ip, 1, .callchain = moment->chain, chain_length,
				    .user_abi = PERF_SAMPLE_REGS_ABI_64, attr->sample_regs_user,
				    regs, (const uint8_t *)moment->stack, sizeof(moment->stack) } },
		ret);
}

/* The frames' addresses, the innermost first, and then "whole" or "cut". */
static void assert_stack(const struct moment *moment, const char *expected)
{
	uint16_t machine = moment->machine ? moment->machine : EM_X86_64;
	struct replayed replayed = { make_program(machine,
						  moment->machine ? arm64_program : x86_program) };
	struct opd_host host = { &replayed,
				 machine,
				 .wall_offset_ns = no_offset,
				 .open_image = open_program,
				 .describe_kernel = describe_kernel,
				 .list_kernel_functions =
					 moment->has_no_symbols ? NULL : list_kernel_functions };
	struct perf_event_attr attr = replay_attr;
	OP_AUTO_BUF records = { 0 };
	OP_CLEANUP(opd_streams_deinit) struct opd_streams streams = { 0 };
	OP_AUTO(opd_pipeline) *pipeline = opd_pipeline_create(&(struct opd_pipeline_options){
		.collect.stack_depth = OPD_DEFAULT_STACK_DEPTH,
		.host = &host,
		.observer = { .sample = describe_stack, .context = &replayed },
	});

	replay_encode(&attr,
		      &(struct opd_record){ PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 0, 1, PID,
					    PID, .comm = "program" },
		      &records);
	replay_encode(
		&attr,
		&(struct opd_record){ PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, 0, 2, PID, PID,
				      .mmap = { BASE, BASE + 0x2000, 0, "/program", .inode = 1 } },
		&records);
	encode_sample(moment, opd_arch_find(machine, PERF_SAMPLE_REGS_ABI_64), &attr, &records);
	opd_streams_init(&streams, pipeline);
	opd_streams_add(&streams, &(struct opd_stream_options){
					  &attr, &(struct op_event_info){ .name = "cycles" } });
	opd_streams_queue(&streams, 0, records.items, records.count);
	opd_pipeline_release(pipeline, UINT64_MAX);
	assert_string_equal(op_buf_text(&replayed.frames), expected);
	op_vec_deinit(&replayed.frames);
	close(replayed.fd);
}

#define ASSERT_STACK(expected, ...) assert_stack(&(struct moment){ __VA_ARGS__ }, expected)
#define AT(offset) .chain = { USER_PART, BASE + (offset) }

TEST(a_precise_sample_keeps_the_callers_of_an_interrupt_in_its_function)
{
	ASSERT_STACK("1310 1204 1104 1004 whole", .ip = BASE + 0x1310, AT(0x1320),
		     .stack = { BASE + 0x1205, IN_OUTER });
}

TEST(a_call_since_the_record_invents_no_caller)
{
	ASSERT_STACK("1200 1104 1004 whole", .ip = BASE + 0x1200, AT(0x1320),
		     .stack = { BASE + 0x1205, IN_OUTER });
}

TEST(a_return_since_the_record_loses_no_caller)
{
	ASSERT_STACK("1310 1204 1104 1004 whole", .ip = BASE + 0x1310, AT(0x120b),
		     .stack = { IN_OUTER });
	ASSERT_STACK("1310 1204 1104 1004 whole", .ip = BASE + 0x1310, AT(0x1400),
		     .stack = { BASE + 0x120a, IN_OUTER });
}

TEST(a_record_that_fits_nowhere_in_the_stack_is_marked)
{
	ASSERT_STACK("1510 cut", .ip = BASE + 0x1510, AT(0x1320),
		     .stack = { BASE + 0x1205, IN_OUTER });
}

/* As perf records with --call-graph=dwarf. */
TEST(with_no_chain_the_first_caller_must_have_called_the_function)
{
	ASSERT_STACK("1310 1204 1104 1004 whole", .ip = BASE + 0x1310,
		     .stack = { BASE + 0x1205, IN_OUTER });
	ASSERT_STACK("1510 cut", .ip = BASE + 0x1510, .stack = { BASE + 0x1205, IN_OUTER });
}

#define IN_KERNEL                                                     \
	.chain = { KERNEL_PART,	    KERNEL + 0x8120, KERNEL + 0x8205, \
		   KERNEL + 0x8305, USER_PART,	     BASE + 0x120b }, \
	.stack = { IN_OUTER }

TEST(the_kernels_chain_is_reconciled_by_its_symbols)
{
	ASSERT_STACK("8110 8204 8304 120b 1104 1004 whole", .ip = KERNEL + 0x8110, IN_KERNEL);
	ASSERT_STACK("8200 8304 120b 1104 1004 whole", .ip = KERNEL + 0x8200, IN_KERNEL);
	ASSERT_STACK("8510 cut", .ip = KERNEL + 0x8510, IN_KERNEL);
	ASSERT_STACK("8110 8204 8304 120b 1104 1004 cut", .ip = KERNEL + 0x8110, IN_KERNEL,
		     .has_no_symbols = true);
}

TEST(an_interrupt_on_the_other_side_of_a_system_call_adds_nothing)
{
	ASSERT_STACK("120a 1104 1004 whole", .ip = BASE + 0x120a, IN_KERNEL);
	ASSERT_STACK("8110 cut", .ip = KERNEL + 0x8110, AT(0x120b), .stack = { IN_OUTER });
}

TEST(a_signature_is_taken_off_whatever_the_width_of_addresses)
{
	static const unsigned widths[] = { 39, 42, 47, 48, 52 };

	for (size_t i = 0; i < OP_ARRAY_SIZE(widths); i++) {
		uint64_t signature = (UINT64_C(1) << 55) - (UINT64_C(1) << widths[i]);

		ASSERT_STACK(
			"1300 1107 1003 whole", EM_AARCH64, BASE + 0x1300,
			.stack = { 0, signature + BASE + 0x1108, 0, signature + BASE + 0x1004 });
	}
}

TEST(a_frame_of_vectors_is_as_large_as_vg_says)
{
	/* With VG = 2 the old return addresses in its locals would lead to the root as well. */
	ASSERT_STACK("1200 1103 1003 whole", EM_AARCH64, BASE + 0x1200, 8,
		     .stack = { [3] = BASE + 0x1108,
				[5] = BASE + 0x1004,
				[9] = BASE + 0x1104,
				[11] = BASE + 0x1004 });
}

TEST(without_vg_the_length_that_leads_to_the_root_is_found)
{
	ASSERT_STACK("1200 1103 1003 whole", EM_AARCH64, BASE + 0x1200,
		     .stack = { [3] = BASE + 0x1108, [9] = BASE + 0x1104, [11] = BASE + 0x1004 });
}

TEST(the_running_kernel_gives_its_functions)
{
	OP_AUTO_FREE struct op_u64_vec starts = { 0 };
	struct opd_kernel_info info;
	size_t in_text = 0;

	opd_linux_host.describe_kernel(opd_linux_host.context, &info);
	if (!info.text_end) {
		print_message("the kernel hides its addresses\n");
		skip();
	}
	opd_linux_host.list_kernel_functions(opd_linux_host.context, &starts);
	op_for_each (start, &starts)
		in_text += *start >= info.text_start && *start < info.text_end;
	assert_in_range(in_text, 1000, starts.count);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_precise_sample_keeps_the_callers_of_an_interrupt_in_its_function),
		cmocka_unit_test(a_call_since_the_record_invents_no_caller),
		cmocka_unit_test(a_return_since_the_record_loses_no_caller),
		cmocka_unit_test(a_record_that_fits_nowhere_in_the_stack_is_marked),
		cmocka_unit_test(with_no_chain_the_first_caller_must_have_called_the_function),
		cmocka_unit_test(the_kernels_chain_is_reconciled_by_its_symbols),
		cmocka_unit_test(an_interrupt_on_the_other_side_of_a_system_call_adds_nothing),
		cmocka_unit_test(a_signature_is_taken_off_whatever_the_width_of_addresses),
		cmocka_unit_test(a_frame_of_vectors_is_as_large_as_vg_says),
		cmocka_unit_test(without_vg_the_length_that_leads_to_the_root_is_found),
		cmocka_unit_test(the_running_kernel_gives_its_functions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
