/*
 * V8: the input is a capture, a stack, the tables of positions, and the heap. The heap repeats the
 * input at every address, so that any pointer leads somewhere.
 */
#include "daemon/frames/runtime/v8/v8.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum { CAPTURE_SIZE = sizeof(struct opd_v8_head) + 2 * sizeof(struct opd_v8_frame) };

static bool read_memory(void *context, int32_t pid OP_UNUSED, uint64_t runtime_addr, void *ret,
			size_t size)
{
	const struct op_cursor *input = context;

	for (size_t done = 0, part; done < size; done += part) {
		size_t at = (size_t)((runtime_addr + done) % input->size);

		part = OP_MIN(size - done, input->size - at);
		memcpy((char *)ret + done, input->bytes + at, part);
	}
	return true;
}

static const struct opd_mapping *find_mapping(void *context, uint64_t runtime_addr OP_UNUSED)
{
	return context;
}

static void find_frames(struct opd_vm *vm, struct op_cursor input)
{
	static const struct opd_native_frame native[] = {
		{ 0x10400, 0x10000 }, { 0x10480, 0x10008 }, { 0x10500, 0x10100 }, { 0x30, 0 }
	};
	struct opd_image image = { .known = { "anon", .kind = OP_IMAGE_ANON } };
	struct opd_mapping mapping = { .image = &image };
	struct {
		struct opd_capture head;
		uint8_t bytes[CAPTURE_SIZE];
	} capture = { { .size = CAPTURE_SIZE } };
	const struct opd_vm_sample sample = {
		.arch = opd_arch_find(EM_X86_64, PERF_SAMPLE_REGS_ABI_64),
		.capture = &capture.head,
		.native = native,
		.native_count = OP_ARRAY_SIZE(native),
		.native_end = input.bytes[0] & 1 ? OP_STACK_WHOLE : OP_STACK_NO_RULE,
		.stack = { input.bytes, 0x10000, input.size },
		.space = &(struct opd_space){ find_mapping,
					      .context = input.bytes[0] & 2 ? NULL : &mapping },
	};
	OP_AUTO_FREE struct opd_script_stack frames = { 0 };
	uint32_t last = 0;

	memcpy(capture.bytes, input.bytes, CAPTURE_SIZE);
	opd_vm_begin_sample(vm);
	opd_v8.frames(vm, &sample, &frames);
	op_for_each (frame, &frames) {
		if (frame->native < last)
			abort();
		last = frame->native;
	}
}

/* The input's head is the code, its safepoints follow, and its tail is the relocations. */
static void find_maglev_positions(struct opd_vm *vm, struct op_cursor input)
{
	struct opd_v8_code code = { .start = input.size << 16, .end = (input.size << 16) + 64 };
	size_t size = input.bytes[0] % input.size;
	OP_AUTO_FREE struct opd_v8_calls calls = { 0 };

	for (unsigned i = 0; i < input.bytes[1] % 8U; i++)
		op_vec_push(&code.inlinings, { .call.inlining = input.bytes[2 + i] });
	opd_vm_begin_sample(vm);
	code.is_maglev = input.bytes[1] >> 7;
	opd_v8_read_calls(vm, &code, &calls);
	opd_v8_find_maglev_positions(vm, op_cursor_over(input.bytes + input.size - size, size),
				     &calls, &code);
	opd_v8_position_exits(&calls, &code.positions);
	op_for_each (position, &code.positions)
		if (position->inlining > code.inlinings.count)
			abort();
	op_vec_deinit(&code.positions);
	op_vec_deinit(&code.inlinings);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size < CAPTURE_SIZE)
		return 0;

	struct op_cursor input = op_cursor_over(bytes, size);
	struct opd_host host = { &input, EM_X86_64, .read_memory = read_memory };
	struct opd_v8_layout layout = {
		.plan = { .bytecode_type = 131,
			  .closure_shared = 24,
			  .shared_script = 32,
			  .shared_literal_id = 52 },
		.shared_type = 128,
		.script_type = 129,
		.scope_type = 130,
		.code_type = 132,
		.stream_type = 132,
		.shared_name = 16,
		.scope_first_local = 3,
		.bytecode_positions = 32,
		.bytecode_start = 56,
		.stream_start = 64,
		.code_data = 16,
		.code_positions = 24,
		.code_flags = 48,
		.code_size = 40,
		.baseline_kind = 11,
		.literals_index = 0,
		.shared_index = 1,
		.inlinings_index = 2,
		.first_data_mode = 15,
		.bytecode_count = 32,
	};
	struct opd_v8 state = { 0 };
	struct opd_vm vm = { .layout = &layout, .state = &state, .host = &host };
	OP_AUTO_FREE struct opd_v8_positions positions = { 0 };

	memcpy(layout.bytecode_sizes, bytes, 3 * (size_t)layout.bytecode_count);
	opd_v8_decode_positions(input, &positions);
	opd_v8_decode_baseline(&layout, input, input, &positions);
	find_maglev_positions(&vm, input);
	for (vm.round = 1; vm.round <= 2; vm.round++)
		find_frames(&vm, input);
	opd_v8_forget(&vm);
	opd_vm_forget_functions(&vm);
	return 0;
}
