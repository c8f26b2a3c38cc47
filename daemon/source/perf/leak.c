#include "daemon/source/perf/leak.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "daemon/source/perf/ring.h"
#include "libop/event/open.h"

struct listener {
	int fd;
	struct opd_ring ring;
};

enum verdict { NO_RECORD, FLAG_CLEAR, FLAG_SET };

static bool start_listening(struct listener *listener, bool build_id, size_t page_size)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = 1,
					.exclude_hv = 1,
					.mmap_data = 1,
					.mmap2 = 1,
					.build_id = build_id };

	listener->fd = op_perf_open(&attr, (struct op_perf_scope){ .cpu = -1 });
	return listener->fd >= 0 && opd_ring_init(&listener->ring, listener->fd, page_size);
}

/* The ring has not wrapped, and the mapping that matters is its last. */
static enum verdict stop_listening(struct listener *listener)
{
	enum verdict verdict = NO_RECORD;
	const struct perf_event_header *header;

	opd_ring_take(&listener->ring);
	while ((header = opd_ring_run_next(&listener->ring.runs[0])))
		if (header->type == PERF_RECORD_MMAP2)
			verdict = header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID ? FLAG_SET :
										  FLAG_CLEAR;
	opd_ring_deinit(&listener->ring);
	op_cleanup_close(&listener->fd);
	return verdict;
}

/*
 * An event that asks for build-ids stands between two that do not, so one of those follows it in
 * any order. The mapping is of data, which other recorders seldom ask to hear of; and those that
 * watch whole CPUs are served before a task's own events are.
 */
bool opd_kernel_keeps_records_apart(void)
{
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	OP_AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct listener listeners[3] = { { .fd = -1 }, { .fd = -1 }, { .fd = -1 } };
	void *page = MAP_FAILED;
	bool is_sound = true;

	if (start_listening(&listeners[0], false, page_size) &&
	    start_listening(&listeners[1], true, page_size) &&
	    start_listening(&listeners[2], false, page_size))
		page = mmap(NULL, page_size, PROT_READ, MAP_PRIVATE, fd, 0);
	for (size_t i = 0; i < OP_ARRAY_SIZE(listeners); i++)
		is_sound &= stop_listening(&listeners[i]) == (i == 1 ? FLAG_SET : FLAG_CLEAR);
	if (page != MAP_FAILED)
		munmap(page, page_size);
	return is_sound;
}
