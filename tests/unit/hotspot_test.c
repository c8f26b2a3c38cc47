/* HotSpot's frames at each kind of instruction, on both architectures, and as memory is reused. */
#include <fcntl.h>

#include "tests/unit/jvm_model.h"
#include "tests/unit/test.h"

#define OUTER " < p.A.main():110 < call_stub"
#define SECOND UINT64_C(1000000000)

/* The word of the stack at which the interpreted frame ends, and so a callee's begins. */
enum { CALLER_SP = 44, X30 = 30 };

static const uint32_t releases[] = { 11, 17, 21, 25 };

struct scene {
	struct jvm_model *model;
	uint64_t fp, method, inlined, code;
};

static void scene_deinit(struct scene *scene)
{
	model_destroy(scene->model);
}

#define SCENE(name, ...) OP_CLEANUP(scene_deinit) struct scene name = scene_create(__VA_ARGS__)

static struct scene scene_create(const struct opd_arch *arch, uint32_t release, const void *code,
				 size_t code_size, uint32_t prologue_size)
{
	struct jvm_model *model = model_create(arch, release);
	struct scene scene = { model,
			       model_outer_frames(model, model_method(model, "p/A", "main", 10)),
			       model_method(model, "p/A", "hot", 20),
			       model_method(model, "p/B+0x0001", "small", 30) };

	scene.code =
		model_nmethod(model, scene.method, scene.inlined, code, code_size, prologue_size);
	model->now_ns = SECOND;
	assert_int_equal(opd_hotspot.attach(&model->vm), 0);
	return scene;
}

/* The callee has `size` bytes on the stack. What it has saved there is no longer in a register. */
static void stop_at(const struct scene *scene, uint64_t pc, uint32_t size, bool has_saved)
{
	struct jvm_model *model = scene->model;
	const struct opd_arch *arch = model->arch;

	model->stack[CALLER_SP - 1] =
		has_saved || arch->machine == EM_X86_64 ? model->bytecode_code : 0;
	model->stack[CALLER_SP - 2] = has_saved ? scene->fp : 0;
	model->regs.values[arch->pc] = pc;
	model->regs.values[arch->sp] = MODEL_STACK + 8 * CALLER_SP - size;
	model->regs.values[arch->fp] = has_saved ? 1 : scene->fp;
	if (arch->machine == EM_AARCH64)
		model->regs.values[X30] = has_saved ? 1 : model->bytecode_code;
}

struct instruction {
	const char *bytes;
	size_t length;
	uint32_t size; /* before it runs */
	bool has_saved;
};

static void check_each(const struct opd_arch *arch, const struct instruction *instructions,
		       size_t count, size_t prologue_count)
{
	OP_AUTO_BUF code = { 0 };
	uint32_t prologue_size = 0;

	for (size_t i = 0; i < count; i++) {
		op_buf_append(&code, instructions[i].bytes, instructions[i].length);
		prologue_size = i < prologue_count ? (uint32_t)code.count : prologue_size;
	}

	SCENE(scene, arch, 21, code.items, code.count, prologue_size);

	for (size_t i = 0, at = 0; i < count; at += instructions[i++].length) {
		stop_at(&scene, scene.code + at, instructions[i].size, instructions[i].has_saved);
		assert_string_equal(model_sample(scene.model, SECOND), "p.A.hot():20" OUTER);
	}
}

TEST(x86_frames_are_found_at_each_instruction)
{
	static const struct instruction banging[] = {
		{ "\x89\x84\x24\x00\xc0\xfe\xff", 7, 8 }, /* mov [rsp - 0x14000], eax */
		{ "\x55", 1, 8 }, /* push rbp */
		{ "\x48\x83\xec\x20", 4, 16, true }, /* sub rsp, 32 */
		{ "\x48\x83\xc4\x20", 4, 48, true }, /* add rsp, 32 */
		{ "\x5d", 1, 16, true }, /* pop rbp */
		{ "\x49\x3b\x67\x28", 4, 8 }, /* cmp rsp, [r15 + 40] */
		{ "\x0f\x87\x01\x00\x00\x00", 6, 8 }, /* ja */
		{ "\xc3", 1, 8 }, /* ret */
		{ "\x90", 1, 48, true }, /* more of the body */
	};
	static const struct instruction small[] = {
		{ "\x48\x81\xec\x28\x00\x00\x00", 7, 8 }, /* sub rsp, 40 */
		{ "\x48\x89\x6c\x24\x20", 5, 48 }, /* mov [rsp + 32], rbp */
		{ "\x90", 1, 48, true },
	};

	check_each(&opd_arch_x86_64, banging, OP_ARRAY_SIZE(banging), 3);
	check_each(&opd_arch_x86_64, small, OP_ARRAY_SIZE(small), 2);
}

TEST(arm64_frames_are_found_at_each_instruction)
{
	static const struct instruction small[] = {
		{ "\x1f\x20\x03\xd5", 4, 0 }, /* nop */
		{ "\xff\xc3\x00\xd1", 4, 0 }, /* sub sp, sp, #48 */
		{ "\xfd\x7b\x02\xa9", 4, 48 }, /* stp x29, x30, [sp, #32] */
		{ "\xfd\x7b\x42\xa9", 4, 48, true }, /* ldp x29, x30, [sp, #32] */
		{ "\xff\xc3\x00\x91", 4, 48, true }, /* add sp, sp, #48 */
		{ "\x88\x17\x40\xf9", 4, 0 }, /* ldr x8, [x28, #40] */
		{ "\xc0\x03\x5f\xd6", 4, 0 }, /* ret */
		{ "\x1f\x20\x03\xd5", 4, 48, true },
	};
	static const struct instruction large[] = {
		{ "\xfd\x7b\xbf\xa9", 4, 0 }, /* stp x29, x30, [sp, #-16]! */
		{ "\xff\x83\x00\xd1", 4, 16, true }, /* sub sp, sp, #32 */
		{ "\xff\x83\x00\x91", 4, 48, true }, /* add sp, sp, #32 */
		{ "\xfd\x7b\xc1\xa8", 4, 16, true }, /* ldp x29, x30, [sp], #16 */
		{ "\xc0\x03\x5f\xd6", 4, 0 },
	};

	check_each(&opd_arch_arm64, small, OP_ARRAY_SIZE(small), 3);
	check_each(&opd_arch_arm64, large, OP_ARRAY_SIZE(large), 2);
}

/* In a stub that has no frame, and that the nmethod called. */
static void stop_in_stub(const struct scene *scene, uint64_t return_addr)
{
	struct jvm_model *model = scene->model;
	bool is_x86 = model->arch->machine == EM_X86_64;

	stop_at(scene, model->call_stub_return + 0x50, MODEL_FRAME_SIZE + 8U * is_x86, true);
	if (is_x86)
		model->stack[CALLER_SP - MODEL_FRAME_SIZE / 8 - 1] = return_addr;
	else
		model->regs.values[X30] = return_addr;
}

TEST(a_call_has_its_inlined_methods_even_if_its_frame_was_deoptimised)
{
	const char *expected = "copy < p.B.small():130 < p.A.hot():20" OUTER;

	for (size_t i = 0; i < 2 * OP_ARRAY_SIZE(releases); i++) {
		SCENE(scene, i % 2 ? &opd_arch_arm64 : &opd_arch_x86_64, releases[i / 2], "", 0, 0);

		stop_in_stub(&scene, scene.code + MODEL_CALL_OFFSET);
		assert_string_equal(model_sample(scene.model, SECOND), expected);
		stop_in_stub(&scene, scene.code + 0xf0);
		scene.model->stack[CALLER_SP - MODEL_FRAME_SIZE / 8 + 1] =
			scene.code + MODEL_CALL_OFFSET;
		assert_string_equal(model_sample(scene.model, SECOND), expected);
		stop_in_stub(&scene, scene.code + 0x30);
		assert_string_equal(model_sample(scene.model, SECOND), "copy ...");
	}
}

TEST(a_method_that_is_being_entered_is_not_taken_for_its_caller)
{
	for (size_t i = 0; i < 2; i++) {
		SCENE(scene, i ? &opd_arch_arm64 : &opd_arch_x86_64, 21, "", 0, 0);
		uint64_t *values = scene.model->regs.values;

		stop_at(&scene, scene.model->method_entry, i ? 0 : 8, false);
		values[i ? 12 : 3] = scene.method;
		values[i ? 19 : 13] = MODEL_STACK + 8 * CALLER_SP;
		assert_string_equal(model_sample(scene.model, SECOND), "p.A.hot():20" OUTER);
	}
}

TEST(code_that_took_an_address_after_a_sample_does_not_name_it)
{
	SCENE(scene, &opd_arch_x86_64, 25, "", 0, 0);
	struct jvm_model *model = scene.model;

	stop_at(&scene, scene.code + 8, MODEL_FRAME_SIZE, true);
	assert_string_equal(model_sample(model, SECOND - 1), "p.A.hot():20" OUTER);
	/* What outlives a collection keeps its name. */
	model_collect(model);
	model->now_ns = 3 * SECOND;
	assert_string_equal(model_sample(model, 2 * SECOND), "p.A.hot():20" OUTER);
	model_collect(model);
	model_free_nmethod(model);
	model->now_ns = 5 * SECOND;
	assert_string_equal(model_sample(model, 4 * SECOND), "? ...");
	scene.method = model_method(model, "p/C", "next", 40);
	model_nmethod(model, scene.method, scene.inlined, "", 0, 0);
	assert_string_equal(model_sample(model, 4 * SECOND), "?" OUTER);
	assert_string_equal(model_sample(model, 6 * SECOND), "p.C.next():40" OUTER);
	model->is_gone = true;
	assert_string_equal(model_sample(model, 7 * SECOND), "p.C.next():40" OUTER);
}

TEST(a_method_names_no_earlier_sample_if_another_could_have_come_and_gone_in_its_place)
{
	SCENE(scene, &opd_arch_x86_64, 25, "", 0, 0);
	struct jvm_model *model = scene.model;

	stop_at(&scene, scene.code + 8, MODEL_FRAME_SIZE, true);
	assert_string_equal(model_sample(model, SECOND - 1), "p.A.hot():20" OUTER);
	model_collect(model);
	model_collect(model);
	model->now_ns = 3 * SECOND;
	assert_null(strstr(model_sample(model, 2 * SECOND), "p.A.hot"));
	assert_string_equal(model_sample(model, 4 * SECOND), "p.A.hot():20" OUTER);
}

TEST(code_that_the_sweeper_replaced_does_not_name_earlier_samples)
{
	SCENE(scene, &opd_arch_x86_64, 17, "", 0, 0);

	stop_at(&scene, scene.code + 8, MODEL_FRAME_SIZE, true);
	assert_string_equal(model_sample(scene.model, SECOND - 1), "p.A.hot():20" OUTER);
	model_free_nmethod(scene.model);
	model_nmethod(scene.model, scene.inlined, scene.method, "", 0, 0);
	scene.model->now_ns = SECOND + SECOND / 10;
	assert_string_equal(model_sample(scene.model, SECOND + 1), "?" OUTER);
}

TEST(a_call_is_found_among_bytecodes_whose_operands_look_like_calls)
{
	static const char code[] = "\x10\xb6" /* bipush */
				   "\xc4\x84\xb6\xb6\xb6\xb6" /* wide iinc */
				   "\xaa\0\0\0\xb6\0\0\0\0\0\0\1\0\0\0\2" /* tableswitch */
				   "\xb6\0\0\0\xb6\0\0\0"
				   "\xe4\0\0\0\xb6\0\0\0\0\0\0\1" /* lookupswitch, rewritten */
				   "\xb6\0\0\0\xb6\0\0\0"
				   "\xb8\0\1" /* 52: invokestatic */
				   "\xa7\xff\xe9"; /* goto */
	struct op_cursor bytecode = op_cursor_over(code, sizeof(code) - 1);

	assert_true(opd_jvm_may_call(bytecode, -1, INT32_MAX));
	assert_true(opd_jvm_may_call(bytecode, 51, 53));
	assert_false(opd_jvm_may_call(bytecode, -1, 52));
	assert_false(opd_jvm_may_call(bytecode, 52, INT32_MAX));
	assert_true(opd_jvm_may_call(op_cursor_over(code, 20), -1, INT32_MAX));
}

TEST(a_jvm_that_cannot_be_read_says_why)
{
	struct jvm_model *model = model_create(&opd_arch_x86_64, 26);

	assert_int_equal(opd_hotspot.attach(&model->vm), OP_SCRIPT_VERSION);
	model_put(model, model->layout.call_stub_return, 0, 8);
	assert_int_equal(opd_hotspot.attach(&model->vm), OP_SCRIPT_STARTING);
	model->is_gone = true;
	assert_int_equal(opd_hotspot.attach(&model->vm), OP_SCRIPT_UNREADABLE);
	model_destroy(model);
}

static int open_after_refusals(void *refusals, int32_t pid OP_UNUSED)
{
	return (*(int *)refusals)-- > 0 ? -1 : open("/dev/zero", O_RDONLY | O_CLOEXEC);
}

static bool describe(void *context OP_UNUSED, int32_t pid OP_UNUSED, int32_t tid OP_UNUSED,
		     struct opd_process_info *ret)
{
	*ret = (struct opd_process_info){ .is_alive = true, .began_wall_ns = 1005 * SECOND };
	return true;
}

static int64_t wall_offset_ns(void *context OP_UNUSED)
{
	return 1000 * SECOND;
}

/* Its one process began at 5 s. */
static struct opd_host host_with(int *refusals)
{
	return (struct opd_host){ refusals, .wall_offset_ns = wall_offset_ns,
				  .describe_process = describe,
				  .open_memory = open_after_refusals };
}

static bool reads_in_new_sample(struct opd_vm *vm)
{
	opd_vm_begin_sample(vm);
	return opd_vm_read(vm, 0x10000, &(char){ 0 }, 1);
}

TEST(memory_that_could_not_be_opened_is_tried_again)
{
	struct opd_host host = host_with(&(int){ 1 });
	struct opd_vm vm = { .host = &host, .seen_ns = 5 * SECOND };

	assert_false(reads_in_new_sample(&vm));
	assert_true(reads_in_new_sample(&vm));
	opd_vm_close_memory(&vm);
}

TEST(a_later_process_with_the_same_pid_is_not_read)
{
	struct opd_host host = host_with(&(int){ 0 });
	struct opd_vm vm = { .host = &host, .seen_ns = 5 * SECOND - SECOND / 20 };

	assert_false(reads_in_new_sample(&vm));
	assert_false(opd_vm_describe(&vm, &(struct opd_process_info){ 0 }));
}

TEST(a_vm_with_endless_names_reads_no_more_until_they_are_forgotten)
{
	struct opd_host host = host_with(&(int){ 0 });
	struct opd_vm vm = { .host = &host, .seen_ns = 5 * SECOND };
	OP_AUTO_FREE void *lines = op_calloc(1, 1 << 20);
	struct opd_function_info info = { "A.java", "f", 1, lines, 1 << 20 };
	uint64_t count = 0;

	while (count < 100 && reads_in_new_sample(&vm))
		opd_vm_remember(&vm, ++count, 0, &info);
	assert_in_range(count, 32, 64);
	opd_vm_forget_functions(&vm);
	assert_true(reads_in_new_sample(&vm));
	opd_vm_close_memory(&vm);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_frames_are_found_at_each_instruction),
		cmocka_unit_test(arm64_frames_are_found_at_each_instruction),
		cmocka_unit_test(a_call_has_its_inlined_methods_even_if_its_frame_was_deoptimised),
		cmocka_unit_test(a_method_that_is_being_entered_is_not_taken_for_its_caller),
		cmocka_unit_test(code_that_took_an_address_after_a_sample_does_not_name_it),
		cmocka_unit_test(
			a_method_names_no_earlier_sample_if_another_could_have_come_and_gone_in_its_place),
		cmocka_unit_test(code_that_the_sweeper_replaced_does_not_name_earlier_samples),
		cmocka_unit_test(a_call_is_found_among_bytecodes_whose_operands_look_like_calls),
		cmocka_unit_test(a_jvm_that_cannot_be_read_says_why),
		cmocka_unit_test(memory_that_could_not_be_opened_is_tried_again),
		cmocka_unit_test(a_later_process_with_the_same_pid_is_not_read),
		cmocka_unit_test(a_vm_with_endless_names_reads_no_more_until_they_are_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
