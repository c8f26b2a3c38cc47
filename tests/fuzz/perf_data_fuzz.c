/* A perf.data file, through the whole pipeline. Whatever it holds, the account adds up. */
#include <sys/mman.h>

#include "daemon/source/import/perf.h"
#include "libop/base/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void check_account(void *context OP_UNUSED, const struct op_pack *pack)
{
	uint64_t counted = 0;

	op_for_each (count, &pack->counts)
		counted += count->samples;
	if (counted != op_pack_total(pack, OP_NONE, OP_STORED))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	const struct opd_import_options options = { .stack_depth = 64,
						    .separate_thread = size % 16 == 8,
						    .show_pack = check_account };
	int fd = memfd_create("perf.data", MFD_CLOEXEC);
	OP_AUTO(opd_perf) *perf = NULL;

	if (fd < 0 || !op_write_all(fd, bytes, size) || lseek(fd, 0, SEEK_SET))
		abort();

	OP_AUTO(op_error) *error = opd_perf_open(fd, "input", &options, &perf);

	if (!error)
		error = opd_perf_run(perf, NULL);
	return 0;
}
