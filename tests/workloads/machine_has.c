/*
 * machine_has sampling|counters|breakpoints: succeeds if this user can have that here.
 * It asks the kernel, so that no test takes the product's word for a reason to skip.
 */
#include <err.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int opens(struct perf_event_attr attr)
{
	attr.size = sizeof(attr);
	attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
	attr.sample_period = 1000000;
	for (int exclude_guest = 0; exclude_guest < 2; exclude_guest++) {
		attr.exclude_guest = exclude_guest & 1;
		if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) >= 0)
			return 1;
	}
	return 0;
}

int main(int argc, char **argv)
{
	const char *what = argc == 2 ? argv[1] : "";

	if (!strcmp(what, "sampling"))
		return !opens((struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE });
	if (!strcmp(what, "counters"))
		return !opens((struct perf_event_attr){ .type = PERF_TYPE_HARDWARE,
							.config = PERF_COUNT_HW_INSTRUCTIONS });
	if (!strcmp(what, "breakpoints"))
		return !opens((struct perf_event_attr){
			.type = PERF_TYPE_BREAKPOINT,
			.bp_type = HW_BREAKPOINT_X,
			.bp_addr = (uintptr_t)opens,
#ifdef __aarch64__
			.bp_len = 4,
#else
			.bp_len = sizeof(long),
#endif
		});
	errx(2, "unknown feature \"%s\"", what);
}
