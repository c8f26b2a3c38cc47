#include "daemon/source/import/perf_clock.h"

#include <sys/prctl.h>
#include <sys/utsname.h>

#include "daemon/host/door.h"
#include "daemon/source/perf/decode.h"
#include "daemon/source/perf/ring.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"

/* perf reads build-ids between its last sample and its last write. */
#define AGREEMENT_NS (30 * OP_SECOND)

/*
 * perf's default clock is the scheduler's, which only a record shows; a rename makes one. 0 fails.
 */
static uint64_t read_scheduler_clock(struct opd_door *door)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.comm = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	OP_AUTO_CLOSE int fd =
		opd_door_open_event(door, &attr, (struct op_perf_scope){ gettid(), -1 });
	OP_CLEANUP(opd_ring_deinit) struct opd_ring ring = { 0 };
	OP_AUTO_FREE char *name = op_file_read_value(AT_FDCWD, "/proc/thread-self/comm");

	if (fd < 0 || !opd_ring_init(&ring, fd, (size_t)sysconf(_SC_PAGESIZE)) ||
	    prctl(PR_SET_NAME, name ?: "opimport") || !opd_ring_take(&ring))
		return 0;

	const struct perf_event_header *record = opd_ring_run_next(&ring.runs[0]);

	return record ? opd_perf_record_time(&attr, record, record->size) : 0;
}

static bool is_absent_or(const char *recorded, const char *ours)
{
	return !recorded || !strcmp(recorded, ours);
}

void opd_perf_clock_place(struct opd_perf_clock *clock, const struct opd_perf_header *header,
			  struct opd_door *door)
{
	const struct perf_event_attr *attr = &header->events.items[0].attr;
	struct utsname system;
	uint64_t now_ns = 0;

	clock->may_be_local = !uname(&system) && is_absent_or(header->hostname, system.nodename) &&
			      is_absent_or(header->arch, system.machine);
	if (clock->may_be_local && is_absent_or(header->os_release, system.release))
		now_ns =
			attr->use_clockid ? op_clock_ns(attr->clockid) : read_scheduler_clock(door);

	uint64_t now_wall_ns = op_clock_ns(CLOCK_REALTIME);
	uint64_t end_wall_ns = clock->written_wall_ns ?: now_wall_ns;

	if (header->has_wall_offset)
		end_wall_ns = clock->last_time_ns + (uint64_t)header->wall_offset_ns;
	if (clock->last_time_ns && clock->last_time_ns <= now_ns) {
		uint64_t by_clock_ns = now_wall_ns - (now_ns - clock->last_time_ns);

		clock->is_this_boot =
			OP_MAX(by_clock_ns, end_wall_ns) - OP_MIN(by_clock_ns, end_wall_ns) <
			AGREEMENT_NS;
		if (!header->has_wall_offset && (header->hostname || clock->is_this_boot))
			end_wall_ns = OP_MIN(end_wall_ns, by_clock_ns);
	}
	clock->wall_offset_ns = (int64_t)(end_wall_ns - clock->last_time_ns);
}
