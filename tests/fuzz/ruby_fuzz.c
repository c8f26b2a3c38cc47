/*
 * Ruby: the first eight bytes choose the native stack, and the rest are a capture. The process's
 * memory repeats the input at every address, so that any pointer leads somewhere. An input that
 * is ELF is Ruby's file too.
 */
#include <sys/mman.h>

#include "daemon/frames/runtime/ruby/ruby.h"
#include "libop/base/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum { ENTRY = 1, COMPILED = 2 };

static bool read_memory(void *context, int32_t pid OP_UNUSED, uint64_t runtime_addr, void *ret,
			size_t size)
{
	const struct op_cursor *input = context;

	for (size_t i = 0; i < size; i++)
		((uint8_t *)ret)[i] = input->bytes[(runtime_addr + i) % input->size];
	return true;
}

static const struct opd_mapping *find_mapping(void *context, uint64_t runtime_addr)
{
	return runtime_addr == COMPILED ? context : NULL;
}

static void check_order(const struct opd_script_stack *frames, uint32_t native_count)
{
	uint32_t last = 0;

	op_for_each (frame, frames) {
		if (frame->native < last ||
		    (frame->native >= native_count && frame->native != OPD_BEYOND_NATIVE))
			abort();
		last = frame->native;
	}
}

static void inspect(const uint8_t *bytes, size_t size)
{
	OP_AUTO_CLOSE int fd = memfd_create("ruby", 0);
	OPD_AUTO_EXPORTS file = { .path = "ruby" };
	struct opd_vm_build build = { &opd_ruby, .layout = &(struct opd_ruby_build){ 0 } };

	op_write_all(fd, bytes, size);

	OP_AUTO(op_error) *not_elf = op_elf_init(&file.elf, fd);

	if (!not_elf)
		opd_ruby.inspect(&file, &build);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size > SELFMAG && !memcmp(bytes, ELFMAG, SELFMAG))
		inspect(bytes, size);
	if (size < 8 || size - 8 > OPD_CAPTURE_MAX_SIZE)
		return 0;

	struct op_cursor input = op_cursor_over(bytes, size);
	struct opd_host host = { .context = &input, .read_memory = read_memory };
	struct opd_ruby_build ruby = {
		{ ENTRY, 3 }, 1 + (bytes[0] >> 6 & 1), { 0x10000, 256 }, { 0, 0x20000 }
	};
	struct opd_ruby_state state = { .symbols_addr = bytes[0] & 16 ? 0x10000 : 0 };
	struct opd_vm_build build = { &opd_ruby, .layout = &ruby };
	struct opd_vm vm = { &build, &ruby, &state, .round = 1, .host = &host };
	struct opd_image image = { .known = { "anon", .kind = OP_IMAGE_ANON } };
	const struct opd_space space = { find_mapping,
					 .context = &(struct opd_mapping){ .image = &image } };
	OP_AUTO_FREE struct opd_capture *capture = op_malloc(sizeof(*capture) + size - 8);
	OP_AUTO_FREE struct opd_script_stack frames = { 0 };
	struct opd_native_frame native[7];
	const struct opd_vm_sample sample = {
		.capture = capture,
		.native = native,
		.native_count = bytes[0] & 7,
		.native_end = bytes[0] & 8 ? OP_STACK_COPY_END : OP_STACK_WHOLE,
		.space = &space,
	};

	memcpy(build.plan.layout, &(struct opd_ruby_layout){ .is_before_3_2 = bytes[0] >> 5 & 1 },
	       sizeof(struct opd_ruby_layout));
	for (size_t i = 0; i < OP_ARRAY_SIZE(native); i++)
		native[i] = (struct opd_native_frame){ bytes[i + 1] & 3, 16 * (i + 1),
						       bytes[i + 1] & 3 };
	*capture = (struct opd_capture){ .size = (uint16_t)(size - 8), .is_cut = bytes[0] >> 7 };
	memcpy(capture + 1, bytes + 8, size - 8);
	/* A key is a hash, which no input would hit. */
	opd_vm_remember(&vm, 1, 0, &(struct opd_function_info){ "a.rb", "known" });
	opd_ruby.frames(&vm, &sample, &frames);
	check_order(&frames, sample.native_count);
	opd_vm_forget_functions(&vm);
	return 0;
}
