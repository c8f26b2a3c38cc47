/* Perf maps and jitdumps: the input is read as both, in two parts, and every entry is fetched. */
#include <sys/mman.h>

#include "daemon/frames/jit/resolve.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void read_as(const struct opd_jit_format *format, const uint8_t *bytes, size_t size)
{
	struct opd_jit_file *file =
		opd_jit_file_create(&opd_linux_host, format, memfd_create("jit", 0), "jit");
	OP_AUTO_FREE struct opd_jit_question_vec questions = { 0 };
	struct opd_jit_clock clock = { OP_DAY };

	op_write_all(file->fd, bytes, size / 2);
	opd_jit_file_follow(file, clock, 1 << 20);
	op_write_all(file->fd, bytes + size / 2, size - size / 2);
	opd_jit_file_follow(file, clock, 1 << 20);
	op_for_each (code, &file->codes) {
		OP_CLEANUP(opd_jit_details_deinit) struct opd_jit_details details = { 0 };

		if (code->file_offset != OPD_JIT_GONE)
			format->fetch(file, code, &details);
		op_vec_push(&questions, { code->start, code->possible_ns, code->certain_ns });
	}
	opd_jit_sort_questions(&questions);
	opd_jit_resolve(file, true, &questions);
	opd_jit_file_prune(file, clock.now_ns, 4);
	opd_jit_file_destroy(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	read_as(&opd_perf_map_format, bytes, size);
	read_as(&opd_jitdump_format, bytes, size);
	return 0;
}
