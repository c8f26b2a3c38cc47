#include "daemon/host/linux.h"

#include "libop/base/clock.h"

static uint64_t now_ns(void *context OP_UNUSED)
{
	return op_clock_ns(CLOCK_MONOTONIC);
}

int64_t opd_linux_wall_offset_ns(void *context)
{
	for (;;) {
		uint64_t before_ns = now_ns(context), wall_ns = op_clock_ns(CLOCK_REALTIME);

		/* Or the thread was put aside between the two clocks. */
		if (now_ns(context) - before_ns < 20 * OP_MILLISECOND)
			return (int64_t)(wall_ns - before_ns);
	}
}

const struct opd_host opd_linux_host = {
	.machine = OPD_NATIVE_MACHINE,
	.kallsyms_path = "/proc/kallsyms",
	.is_live = true,
	.wall_offset_ns = opd_linux_wall_offset_ns,
	.now_ns = now_ns,
	.list_processes = opd_linux_list_processes,
	.snapshot = opd_linux_snapshot,
	.open_image = opd_linux_open_image,
	.open_vdso = opd_linux_open_vdso,
	.open_root = opd_linux_open_root,
	.read_memory = opd_linux_read_memory,
	.cgroup_path = opd_linux_cgroup_path,
	.describe_kernel = opd_linux_describe_kernel,
	.list_modules = opd_linux_list_modules,
	.module_stamp = opd_linux_module_stamp,
	.list_generated_code = opd_linux_list_generated_code,
};
