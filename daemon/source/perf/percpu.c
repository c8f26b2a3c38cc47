#include "daemon/source/perf/percpu.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "libop/base/clock.h"
#include "libop/event/open.h"

#define FIRST_SHED_NS (20 * OP_MILLISECOND)
#define LONGEST_SHED_NS OP_SECOND
/* An overflow this soon after the last is the same overload. */
#define RELAPSE_NS (500 * OP_MILLISECOND)

/* How the plan makes every sample begin. */
struct sample_start {
	struct perf_event_header header;
	uint64_t id, ip;
	uint32_t pid, tid;
};

struct throttle_start {
	struct perf_event_header header;
	uint64_t time_ns, id, stream_id;
	uint32_t pid, tid;
};

void opd_percpu_deinit(struct opd_percpu *percpu)
{
	for (size_t i = 0; i < OPD_RING_KINDS; i++)
		opd_ring_deinit(&percpu->rings[i]);
	op_for_each (counter, &percpu->counters)
		close(counter->fd);
	if (percpu->notes_spec)
		close(percpu->notes_fd);
	opd_notes_deinit(&percpu->notes);
	op_table_deinit(&percpu->counters);
	op_table_deinit(&percpu->owners);
}

static struct op_error *connect_ring(struct opd_percpu *percpu, int fd,
				     const struct opd_counter_request *request)
{
	enum opd_ring_kind kind = request->spec->ring;
	/* By edge, since a counter whose task has ended reads as hung up from then on. */
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };

	if (percpu->rings[kind].control) {
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, percpu->ring_fds[kind]))
			return op_error_errno("cannot connect %s to its ring on CPU %u",
					      request->name, percpu->cpu);
		return NULL;
	}
	if (epoll_ctl(request->epoll_fd, EPOLL_CTL_ADD, fd, &wanted))
		return op_error_errno("cannot watch the ring of CPU %u", percpu->cpu);
	if (opd_ring_init_through(&percpu->rings[kind], request->door, fd, request->ring_size)) {
		percpu->ring_fds[kind] = fd;
		return NULL;
	}
	if (errno != EPERM && errno != ENOMEM)
		return op_error_errno("cannot map a ring on CPU %u", percpu->cpu);
	return op_error_new(ENOBUFS,
			    "no memory can be locked for even the smallest rings; end this user's "
			    "other profilers, or raise ulimit -l or kernel.perf_event_mlock_kb");
}

struct op_error *opd_percpu_open(struct opd_percpu *percpu,
				 const struct opd_counter_request *request)
{
	const struct perf_event_attr *attr = &request->spec->attr;
	struct op_perf_scope scope = { request->pid, (int)percpu->cpu, request->cgroup };
	OP_AUTO_CLOSE int fd = opd_door_open_event(request->door, attr, scope);
	uint64_t id;

	if (fd < 0)
		return op_perf_error(errno, request->name, attr, scope);
	if (ioctl(fd, PERF_EVENT_IOC_ID, &id))
		return op_error_errno("cannot identify %s on CPU %u", request->name, percpu->cpu);
	OP_TRY(connect_ring(percpu, fd, request));
	op_table_id(&percpu->counters, spec,
		    { .id = id, .spec = request->spec, .fd = op_steal_fd(&fd), .task = scope.pid });
	return NULL;
}

struct op_error *opd_percpu_open_notes(struct opd_percpu *percpu, const struct opd_spec *spec,
				       struct opd_door *door)
{
	struct perf_event_attr attr = opd_notes_attr(&spec->attr);
	OP_AUTO_CLOSE int fd =
		opd_door_open_event(door, &attr, (struct op_perf_scope){ -1, (int)percpu->cpu });
	uint64_t id;

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &id) ||
	    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, percpu->ring_fds[spec->ring]) ||
	    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
		return op_error_errno("cannot connect the BPF programs to the ring of CPU %u",
				      percpu->cpu);
	if (percpu->notes_spec)
		close(percpu->notes_fd);
	percpu->notes_spec = spec;
	percpu->notes_fd = op_steal_fd(&fd);
	percpu->notes_id = id;
	percpu->lacks_notes = false;
	return NULL;
}

void opd_percpu_switch(struct opd_percpu *percpu, enum opd_ring_kind ring, bool on)
{
	op_for_each (counter, &percpu->counters)
		if (counter->spec->ring == ring &&
		    (ring != OPD_RING_STACKS || counter->spec->is_prompt == percpu->is_prompt))
			ioctl(counter->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* Counts a sample, unless another counter is sampling the same thread. */
static bool accept_sample(struct opd_percpu *percpu, const struct opd_counter *counter,
			  const struct sample_start *sample)
{
	if (percpu->may_overlap) {
		struct opd_owner *owner =
			op_table_row(&percpu->owners, task,
				     { .tid = sample->tid, .event = counter->spec->event });

		if (!owner->task)
			owner->task = counter->task;
		if (owner->task != counter->task)
			return false;
	}
	percpu->taken[counter->spec->event]++;
	percpu->taken_idle[counter->spec->event] += !sample->pid;
	return true;
}

static void queue(struct opd_streams *streams, const void *start, const void *end)
{
	if (start != end)
		opd_streams_queue(streams, OPD_STREAM_BY_ID, start,
				  (size_t)((const uint8_t *)end - (const uint8_t *)start));
}

/* Returns whether it is to be queued as it is. */
static bool take_sample(struct opd_percpu *percpu, const struct sample_start *sample,
			struct opd_streams *streams)
{
	uint32_t index = op_table_find(&percpu->counters, spec, { .id = sample->id });

	/* No counter's: it is a note, perhaps of an event that has since been replaced. */
	if (index == OP_NONE && percpu->notes_spec) {
		opd_notes_add(&percpu->notes, &sample->header);
		return false;
	}
	if (index == OP_NONE)
		return true;

	const struct opd_counter *counter = &percpu->counters.items[index];
	bool is_accepted = accept_sample(percpu, counter, sample);

	if (!counter->spec->has_notes) {
		if (counter->spec->ring == OPD_RING_STACKS)
			opd_notes_interrupt(&percpu->notes, &sample->header);
		return is_accepted;
	}

	struct opd_noted_sample joined = opd_notes_join(&percpu->notes, &sample->header);
	bool is_in_user =
		(sample->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;

	if (joined.size == sample->header.size && !joined.has_lost_notes && is_in_user &&
	    counter->spec->attr.sample_regs_user)
		percpu->lacks_notes = true;
	if (is_accepted)
		opd_streams_queue_noted(streams, counter->spec->stream, joined);
	return false;
}

static void take_run(struct opd_percpu *percpu, enum opd_ring_kind kind, struct opd_ring_run run,
		     struct opd_streams *streams)
{
	const struct perf_event_header *header;
	const uint8_t *start = run.bytes;

	while ((header = opd_ring_run_next(&run))) {
		if (header->type == PERF_RECORD_THROTTLE &&
		    header->size >= sizeof(struct throttle_start))
			percpu->throttled_idle = !((const struct throttle_start *)header)->pid;
		if (header->type == PERF_RECORD_UNTHROTTLE)
			percpu->throttled_idle = false;
		if (header->type != PERF_RECORD_SAMPLE ||
		    header->size < sizeof(struct sample_start)) {
			if (kind == OPD_RING_STACKS)
				opd_notes_interrupt(&percpu->notes, header);
			continue;
		}
		if (take_sample(percpu, (const void *)header, streams))
			continue;
		queue(streams, start, header);
		start = run.bytes;
	}
	queue(streams, start, run.bytes);
	opd_notes_end_run(&percpu->notes);
}

void opd_percpu_take_samples(struct opd_percpu *percpu, struct opd_streams *streams)
{
	opd_notes_begin_round(&percpu->notes);
	for (enum opd_ring_kind kind = OPD_RING_FLAT; kind < OPD_RING_KINDS; kind++)
		if (opd_ring_take(&percpu->rings[kind]))
			for (size_t i = 0; i < OPD_RING_RUNS; i++)
				take_run(percpu, kind, percpu->rings[kind].runs[i], streams);
}

size_t opd_percpu_give_back_samples(struct opd_percpu *percpu)
{
	size_t used[OPD_RING_KINDS];

	for (enum opd_ring_kind kind = OPD_RING_FLAT; kind < OPD_RING_KINDS; kind++) {
		used[kind] = opd_ring_give_back(&percpu->rings[kind]);
		percpu->most_used[kind] = OP_MAX(percpu->most_used[kind], used[kind]);
	}
	return used[OPD_RING_STACKS];
}

void opd_percpu_forget_thread(struct opd_percpu *percpu, uint32_t tid)
{
	for (uint32_t event = 0; event < OP_MAX_EVENTS; event++) {
		uint32_t index =
			op_table_find(&percpu->owners, task, { .tid = tid, .event = event });

		if (index != OP_NONE)
			percpu->owners.items[index].task = 0;
	}
}

void opd_percpu_regulate(struct opd_percpu *percpu, size_t used, uint64_t now_ns)
{
	if (percpu->shed_until_ns) {
		if (now_ns < percpu->shed_until_ns)
			return;
		opd_percpu_switch(percpu, OPD_RING_FLAT, false);
		opd_percpu_switch(percpu, OPD_RING_STACKS, true);
		percpu->shed_until_ns = 0;
		percpu->shed_end_ns = now_ns;
	} else if (used > percpu->rings[OPD_RING_STACKS].size / 4 * 3) {
		bool relapse = percpu->shed_span_ns && now_ns - percpu->shed_end_ns < RELAPSE_NS;

		opd_percpu_switch(percpu, OPD_RING_STACKS, false);
		opd_percpu_switch(percpu, OPD_RING_FLAT, true);
		percpu->shed_span_ns =
			relapse ? OP_MIN(4 * percpu->shed_span_ns, LONGEST_SHED_NS) : FIRST_SHED_NS;
		percpu->shed_until_ns = now_ns + percpu->shed_span_ns;
	}
}

void opd_percpu_unthrottle(struct opd_percpu *percpu, enum opd_ring_kind ring)
{
	if (!percpu->throttled_idle || percpu->shed_until_ns)
		return;
	percpu->throttled_idle = false;
	opd_percpu_switch(percpu, ring, false);
	opd_percpu_switch(percpu, ring, true);
}

bool opd_percpu_is_alive(struct opd_percpu *percpu)
{
	struct opd_totals reading;
	uint64_t written = 0;

	for (size_t i = 0; i < OPD_RING_KINDS; i++)
		written += percpu->rings[i].head;
	/* Reading a counter interrupts its CPU, which records of its own make needless. */
	if (written == percpu->alive_written) {
		if (!opd_totals_read(percpu->ring_fds[OPD_RING_TRACKING], &reading) ||
		    reading.running_ns == percpu->alive_running_ns)
			return false;
		percpu->alive_running_ns = reading.running_ns;
	}
	percpu->alive_written = written;
	return true;
}
