/* A file's USDT notes, and the operands in them. */
#include <sys/mman.h>

#include "libop/base/file.h"
#include "libprobe/find/fetch.h"
#include "libprobe/find/usdt.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void compile_operands(struct pr_image *image, const char *arguments)
{
	OP_AUTO_STRINGS operands = { 0 };
	const uint64_t registers[64] = { 0 };
	uint64_t result;

	pr_usdt_split(arguments, &operands);
	op_for_each (operand, &operands) {
		OP_AUTO_FREE struct pr_fetch fetch = { 0 };

		op_error_destroy(pr_usdt_compile(image, 0x1000, *operand, &fetch));
		pr_fetch_run(&fetch,
			     &(struct pr_machine_state){ UINT64_MAX, registers, 0,
							 (const uint8_t *)registers,
							 sizeof(registers) },
			     &result);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct pr_search search = { 0 };
	OP_AUTO(pr_image) *image = NULL;
	OP_AUTO_FREE struct pr_usdt_vec probes = { 0 };
	int fd = memfd_create("image", MFD_CLOEXEC);

	if (!op_write_all(fd, data, size))
		abort();
	op_error_destroy(pr_image_create(fd, "/absent", &search, &image));
	if (!image || !image->arch)
		return 0;
	pr_usdt_list(image, &probes);
	op_for_each (probe, &probes)
		compile_operands(image, probe->arguments);
	return 0;
}
