/* Unwind data: the input is a mapped file, and is the stack too. Walks start all over it. */
#include <sys/mman.h>

#include "daemon/frames/native/unwinder.h"
#include "libop/base/file.h"

enum { WALKS = 12, MAX_FRAMES = 64, STACK_START = 0x100 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct space {
	int fd;
	struct opd_mapping mapping;
};

static const struct opd_mapping *find(void *context, uint64_t runtime_addr)
{
	struct space *space = context;

	return runtime_addr < space->mapping.end ? &space->mapping : NULL;
}

static bool read_memory(void *context OP_UNUSED, uint64_t runtime_addr OP_UNUSED,
			void *ret OP_UNUSED, size_t size OP_UNUSED)
{
	return false;
}

static int open_file(void *context, const struct opd_mapping *mapping OP_UNUSED)
{
	return dup(((struct space *)context)->fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct opd_image *image =
		opd_image_create(&(struct op_image){ .name = "fuzz", .kind = OP_IMAGE_FILE });
	struct space space = { memfd_create("elf", 0),
			       { .end = size, .made_end = size, .image = image } };
	OP_AUTO_FREE struct opd_native_stack frames = { 0 };
	struct opd_rules rules = { .tables_budget = size % 2 ? 0 : OPD_UNWIND_TABLES_BUDGET };
	uint64_t regs[OPD_MAX_REGS];
	struct opd_sample sample = { .user_abi = size > EI_CLASS && bytes[EI_CLASS] == ELFCLASS32 ?
							 1 :
							 2,
				     .user_regs_mask = (UINT64_C(1) << OPD_MAX_REGS) - 1,
				     .user_regs = regs,
				     .user_stack = bytes,
				     .user_stack_size = (uint32_t)size,
				     .user_stack_limit = (uint32_t)size };
	struct opd_walk_request request = {
		.sample = &sample,
		.machine = size > 18 && bytes[18] == EM_AARCH64 ? EM_AARCH64 : EM_X86_64,
		.max_frames = MAX_FRAMES,
		.space = { find, open_file, read_memory, &space },
	};
	const struct opd_arch *arch = opd_arch_find(request.machine, sample.user_abi);

	op_write_all(space.fd, bytes, size);
	for (size_t walk = 0; arch && walk < WALKS; walk++) {
		for (size_t i = 0; i < OPD_MAX_REGS; i++)
			regs[i] = STACK_START + 8 * i;
		regs[arch->perf_numbers[arch->pc]] = size * walk / WALKS;
		request.is_precise = walk % 4 == 3;
		sample.ip = size * walk / WALKS;
		opd_unwind(&rules, &request, &frames);
	}
	opd_rules_deinit(&rules);
	opd_image_unref(image);
	close(space.fd);
	return 0;
}
