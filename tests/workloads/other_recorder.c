/*
 * Records its own mappings without build-ids, as perf record does, and fails if the kernel flags
 * one as having a build-id all the same.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

int main(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = 1,
					.mmap = 1,
					.mmap2 = 1 };
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	if (fd < 0)
		err(2, "perf_event_open");

	const char *ring = map(NULL, 2 * page_size, READ_WRITE, MAP_SHARED, fd);
	const struct perf_event_header *header = (const void *)(ring + page_size);

	map(NULL, page_size, PROT_READ | PROT_EXEC, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY));
	if (header->type != PERF_RECORD_MMAP2)
		errx(2, "there is no record");
	if (header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
		errx(1, "another recorder's flag has leaked");
	return 0;
}
