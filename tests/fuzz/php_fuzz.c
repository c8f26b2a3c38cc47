/*
 * PHP: the input is its file, its memory and a capture. The memory repeats the input at
 * every address, so that any pointer leads somewhere.
 */
#include <sys/mman.h>

#include "daemon/frames/runtime/late.h"
#include "daemon/frames/runtime/php/php.h"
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
	OP_AUTO_CLOSE int fd = memfd_create("php", 0);
	OPD_AUTO_EXPORTS file = { .path = "php" };

	op_write_all(fd, bytes, size);

	OP_AUTO(op_error) *not_elf = op_elf_init(&file.elf, fd);

	return !not_elf && opd_php_inspect(&file, build);
}

/* The first eight bytes choose the native stack. */
static void find_frames(struct opd_vm *vm, const struct opd_capture *capture, const uint8_t *bytes)
{
	struct opd_native_frame native[7];
	const struct opd_vm_sample sample = {
		.record = &(struct opd_record){ .tid = bytes[0] & 16 },
		.capture = capture,
		.native = native,
		.native_count = bytes[0] & 7,
		.native_end = bytes[0] & 8 ? OP_STACK_COPY_END : OP_STACK_WHOLE,
	};
	OP_AUTO_FREE struct opd_script_stack frames = { 0 };
	uint32_t last = 0;

	for (size_t i = 0; i < OP_ARRAY_SIZE(native); i++)
		native[i] = (struct opd_native_frame){ bytes[i + 1] & 3, 0, bytes[i + 1] >> 2 };
	opd_vm_begin_sample(vm);
	opd_php.frames(vm, &sample, &frames);
	op_for_each (frame, &frames) {
		if (frame->native < last ||
		    (frame->native >= sample.native_count && frame->native != OPD_BEYOND_NATIVE))
			abort();
		last = frame->native;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size < 40)
		return 0;

	struct op_cursor input = op_cursor_over(bytes, size);
	struct opd_host host = { &input, EM_X86_64, .read_memory = read_memory };
	struct opd_php_code code = { { 1, 1 } };
	struct opd_vm_build build = { &opd_php, .layout = &code };
	struct opd_php_state own = { .call_site_count = 0 };
	struct opd_vm vm = { &build, &code, &own, .host = &host };
	OP_AUTO_FREE struct opd_late_state *state = op_new(struct opd_late_state);

	if (!inspect(bytes, size, &build))
		memcpy(build.plan.layout,
		       &(struct opd_php_layout){ 0x10000, 0x10800, *opd_php_offsets_of("8.2") },
		       sizeof(struct opd_php_layout));
	opd_late_begin(state, &vm, 0, NULL);
	opd_php_capture(state);
	find_frames(&vm, &state->capture, bytes);
	state->capture.size = (uint16_t)OP_MIN(size - 8, OPD_CAPTURE_MAX_SIZE);
	state->capture.is_cut = bytes[0] >> 7;
	memcpy(state->bytes, bytes + 8, state->capture.size);
	find_frames(&vm, &state->capture, bytes);
	opd_vm_forget_functions(&vm);
	return 0;
}
