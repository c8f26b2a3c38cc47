/* Perl: the first eight bytes choose the native stack, and the rest are a capture. */
#include "daemon/frames/runtime/perl/perl.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size < 8 || size - 8 > OPD_CAPTURE_MAX_SIZE)
		return 0;

	struct opd_perl_code code = { { 1, 1 }, { 2, 1 }, { 3, 1 } };
	struct opd_vm_build build = { &opd_perl, .layout = &code };
	struct opd_vm vm = { &build, &code };
	OP_AUTO_FREE struct opd_capture *capture = op_malloc(sizeof(*capture) + size - 8);
	OP_AUTO_FREE struct opd_script_stack frames = { 0 };
	struct opd_native_frame native[7];
	const struct opd_vm_sample sample = {
		.capture = capture,
		.native = native,
		.native_count = bytes[0] & 7,
		.native_end = bytes[0] & 8 ? OP_STACK_COPY_END : OP_STACK_WHOLE,
	};
	uint32_t last = 0;

	for (size_t i = 0; i < OP_ARRAY_SIZE(native); i++)
		native[i] = (struct opd_native_frame){ bytes[i + 1] & 3 };
	*capture = (struct opd_capture){ .size = (uint16_t)(size - 8), .is_cut = bytes[0] >> 7 };
	memcpy(capture + 1, bytes + 8, size - 8);
	opd_perl.frames(&vm, &sample, &frames);
	op_for_each (frame, &frames) {
		if (frame->native < last ||
		    (frame->native >= sample.native_count && frame->native != OPD_BEYOND_NATIVE))
			abort();
		last = frame->native;
	}
	opd_vm_forget_functions(&vm);
	return 0;
}
