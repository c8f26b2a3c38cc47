#include "daemon/source/perf/totals.h"

#include <errno.h>
#include <sys/epoll.h>

#include "daemon/host/door.h"
#include "libop/event/cpu.h"

enum {
	RING_SIZE = 32 * 1024,
	/* No thread but the first is given companions once there are so many. */
	MAX_COUNTERS = 256,
	/* Each takes a second hardware counter, and no CPU that we know has fewer than four. */
	MAX_HARDWARE_EVENTS = 2,
};

struct reading {
	uint64_t value, running_ns;
};

struct read_record {
	struct perf_event_header header;
	int32_t pid, tid;
	struct reading reading;
};

struct opening {
	struct opd_exit_totals *totals;
	struct opd_door *door;
	const struct opd_target *target;
	const struct op_event_list *events;
	const struct op_u32_vec *online;
	int epoll_fd;
};

static int open_companion(const struct opening *opening, struct perf_event_attr attr,
			  struct op_perf_scope scope)
{
	attr.freq = 0;
	attr.precise_ip = 0;
	attr.sample_period = 0;
	attr.inherit = attr.inherit_stat = 1;
	attr.disabled = attr.enable_on_exec = opening->target->kind == OPD_TARGET_COMMAND;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	/*
	 * When a CPU switches between two related tasks, the kernel swaps their events, and so a
	 * short thread takes its parent's unfinished period with it when it exits. From Linux 6.12
	 * these bits forbid the swap; before it, they are refused.
	 */
	attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;

	int fd = opd_door_open_event(opening->door, &attr, scope);

	attr.sample_type = 0;
	return fd < 0 && errno == EINVAL ? opd_door_open_event(opening->door, &attr, scope) : fd;
}

static void close_counter(struct opd_exit_counter *counter)
{
	opd_ring_deinit(&counter->ring);
	op_cleanup_close(&counter->fd);
}

static void open_counter(const struct opening *opening, uint32_t event,
			 const struct perf_event_attr *attr, struct op_perf_scope scope)
{
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
	struct opd_exit_counter counter = { event, .fd = open_companion(opening, *attr, scope) };

	if (counter.fd >= 0 &&
	    (opd_ring_init_through(&counter.ring, opening->door, counter.fd,
				   OP_MAX(RING_SIZE, page_size)) ||
	     opd_ring_init_through(&counter.ring, opening->door, counter.fd, page_size)) &&
	    !epoll_ctl(opening->epoll_fd, EPOLL_CTL_ADD, counter.fd, &wanted))
		op_vec_push(&opening->totals->counters, counter);
	else
		close_counter(&counter);
}

/*
 * An event that is not inherited keeps the kernel from swapping this thread's events with its
 * children's, which it would pair up in the wrong order.
 */
static void open_anchor(const struct opening *opening, pid_t tid)
{
	struct perf_event_attr dummy = { .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY,
					 .exclude_kernel = 1,
					 .exclude_hv = 1 };
	int fd = opd_door_open_event(opening->door, &dummy,
				     (struct op_perf_scope){ .pid = tid, .cpu = -1 });

	if (fd >= 0)
		op_vec_push(&opening->totals->anchor_fds, fd);
}

static void open_on_thread(const struct opening *opening, pid_t tid)
{
	const struct op_event_list *events = opening->events;
	size_t hardware_count = 0;

	open_anchor(opening, tid);
	op_for_each (event, &events->events)
		hardware_count += event->on_cores;
	for (uint32_t id = 0; id < events->events.count; id++) {
		const struct op_event *event = &events->events.items[id];

		if (event->on_cores && hardware_count > MAX_HARDWARE_EVENTS)
			continue;
		op_for_each (pmu, &event->targets) {
			const struct op_u32_vec *cpus =
				pmu->cpus.count ? &pmu->cpus : opening->online;

			/* A sample of every occurrence leaves nothing over. */
			if (!pmu->attr.freq && pmu->attr.sample_period == 1)
				continue;
			op_for_each (cpu, cpus)
				open_counter(opening, id, &pmu->attr,
					     (struct op_perf_scope){ tid, .cpu = (int)*cpu });
		}
	}
}

/* Threads are listed once, and first: one that had inherited a counter would pass on two. */
void opd_exit_totals_init(struct opd_exit_totals *totals, struct opd_door *door,
			  const struct opd_target *target, const struct op_event_list *events,
			  int epoll_fd)
{
	OP_AUTO_FREE struct op_u32_vec tids = { 0 };
	OP_AUTO_FREE struct op_u32_vec online = { 0 };
	struct opening opening = { totals, door, target, events, &online, epoll_fd };

	*totals = (struct opd_exit_totals){ 0 };
	op_error_destroy(op_cpu_list_online(NULL, &online));
	op_error_destroy(opd_target_threads(target, &tids));
	for (size_t i = 0; i < OP_MIN(tids.count, MAX_COUNTERS); i++)
		if (totals->counters.count < MAX_COUNTERS)
			open_on_thread(&opening, (pid_t)tids.items[i]);
}

void opd_exit_totals_deinit(struct opd_exit_totals *totals)
{
	op_for_each (counter, &totals->counters)
		close_counter(counter);
	op_for_each (fd, &totals->anchor_fds)
		close(*fd);
	op_vec_deinit(&totals->anchor_fds);
	op_vec_deinit(&totals->counters);
	op_vec_deinit(&totals->taken);
}

static void add(struct opd_exit_totals *totals, struct opd_exit_counter *counter, int32_t pid,
		int32_t tid, struct reading reading)
{
	if (!reading.value)
		return;
	op_vec_push(&totals->taken,
		    { counter->event, pid, tid, reading.value, reading.running_ns });
	counter->told_value += reading.value;
	counter->told_running_ns += reading.running_ns;
}

static void take_run(struct opd_exit_totals *totals, struct opd_exit_counter *counter,
		     struct opd_ring_run run)
{
	for (const struct perf_event_header *header; (header = opd_ring_run_next(&run));) {
		const struct read_record *record = (const void *)header;

		if (header->type == PERF_RECORD_READ && header->size >= sizeof(*record))
			add(totals, counter, record->pid, record->tid, record->reading);
	}
}

void opd_exit_totals_take(struct opd_exit_totals *totals)
{
	op_for_each (counter, &totals->counters) {
		if (!opd_ring_take(&counter->ring))
			continue;
		for (size_t i = 0; i < OPD_RING_RUNS; i++)
			take_run(totals, counter, counter->ring.runs[i]);
		opd_ring_give_back(&counter->ring);
	}
}

void opd_exit_totals_take_command(struct opd_exit_totals *totals, pid_t pid)
{
	op_for_each (counter, &totals->counters) {
		struct reading all;

		if (read(counter->fd, &all, sizeof(all)) == sizeof(all) &&
		    all.value >= counter->told_value && all.running_ns >= counter->told_running_ns)
			add(totals, counter, pid, pid,
			    (struct reading){ all.value - counter->told_value,
					      all.running_ns - counter->told_running_ns });
	}
}
