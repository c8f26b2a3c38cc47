/*
 * CPython: the input is its file, its memory and a capture. The memory repeats the input at every
 * address, so that any pointer leads somewhere.
 */
#include <sys/mman.h>

#include "daemon/frames/runtime/late.h"
#include "daemon/frames/runtime/python/python.h"
#include "libop/base/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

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

static bool inspect(const uint8_t *bytes, size_t size, struct opd_vm_build *build)
{
	OP_AUTO_CLOSE int fd = memfd_create("python", 0);
	OPD_AUTO_EXPORTS file = { .path = "python" };

	op_write_all(fd, bytes, size);

	OP_AUTO(op_error) *not_elf = op_elf_init(&file.elf, fd);

	return !not_elf && opd_python_inspect(&file, build);
}

static void find_frames(struct opd_vm *vm, const struct opd_capture *capture, uint8_t choices)
{
	static const struct opd_native_frame native[] = {
		{ 0x10, 0x1000 }, { 0x20, 0x2000 }, { 0x10, 0x4000 }, { 0x10, 0x8000 }, { 0x30, 0 }
	};
	const struct opd_vm_sample sample = {
		.capture = capture,
		.is_late = choices & 1,
		.native = native,
		.native_count = (choices >> 2) % (OP_ARRAY_SIZE(native) + 1),
		.native_end = choices & 2 ? OP_STACK_WHOLE : OP_STACK_COPY_END,
		.stack = { .start = 0x1000 },
	};
	OP_AUTO_FREE struct opd_script_stack frames = { 0 };
	uint32_t last = 0;

	opd_vm_begin_sample(vm);
	opd_python.frames(vm, &sample, &frames);
	op_for_each (frame, &frames) {
		if (frame->native < last ||
		    (frame->native >= sample.native_count && frame->native != OPD_BEYOND_NATIVE))
			abort();
		last = frame->native;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size < 64)
		return 0;

	struct op_cursor input = op_cursor_over(bytes, size);
	struct opd_host host = { &input, EM_X86_64, .read_memory = read_memory };
	struct opd_python_evaluator evaluator = { { 0x10, 1 } };
	struct opd_vm_build build = { &opd_python, .layout = &evaluator };
	struct opd_vm vm = { &build, &evaluator, .host = &host };
	OP_AUTO_FREE struct opd_late_state *state = op_new(struct opd_late_state);

	if (!inspect(bytes, size, &build))
		opd_python_fixed_layout(8 + bytes[0] % 5U, 0x10000, (void *)build.plan.layout);
	opd_late_begin(state, &vm, 0x10000, NULL);
	opd_python_capture(state);
	find_frames(&vm, &state->capture, bytes[1]);
	state->capture.size = (uint16_t)OP_MIN(size - 8, 1024);
	memcpy(state->bytes, bytes + 8, state->capture.size);
	find_frames(&vm, &state->capture, bytes[1]);
	opd_vm_forget_functions(&vm);
	return 0;
}
