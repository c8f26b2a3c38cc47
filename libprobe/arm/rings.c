#include "libprobe/arm/rings.h"

#include <errno.h>
#include <sys/epoll.h>

#include "daemon/source/perf/decode.h"
#include "libop/base/clock.h"
#include "libop/event/cpu.h"
#include "libop/event/open.h"
#include "libprobe/arm/programs.h"

enum {
	DEFAULT_SIZE = 2 << 20,
	DEFAULT_SIZE_FOR_CALLS = 16 << 20,
	DEFAULT_SIZE_WITH_STACKS = 32 << 20,
	DEFAULT_TOTAL_LIMIT = 256 << 20,
	LEAST_SIZE = 4 << 10,
	LOST_RECORD_ROOM = 128,
};

uint32_t pr_site_flags(const struct pr_site *site)
{
	/* Of a call, only the end is ever shown; of a loop, only the entry. */
	uint32_t shown =
		site->roles & PR_CALL_LOOPS ? PR_CALL_ARRIVES : PR_CALL_ENDS | PR_CALL_LANDS;
	uint32_t brevity = site->roles && !(site->roles & shown) ? PR_IS_BRIEF : 0;

	op_for_each (fetch, &site->fetches)
		op_for_each (op, &fetch->ops)
			if (op->code == PR_OP_LOAD)
				return brevity | PR_READS_REGISTERS | PR_READS_FRAME;
	return brevity | (site->fetches.count ? PR_READS_REGISTERS : 0);
}

/* Whether a record may have been refused. Strings can make one longer than any before it. */
static void note_if_full(struct pr_ring *ring, size_t used)
{
	size_t room = OP_MAX(ring->largest + LOST_RECORD_ROOM,
			     OP_MIN((size_t)PR_MAX_RECORD_SIZE, ring->ring.size / 8));

	if (used && used + room > ring->ring.size)
		ring->full_ns = op_clock_ns(CLOCK_MONOTONIC);
}

/*
 * The kernel tells of a loss only before the ring's next hit. By then the thread may have returned
 * on another CPU, so a ring that has been full is taken to have lost what came after its last hit.
 */
static void find_gaps(const struct pr_rings *rings, struct pr_ring *ring, size_t used,
		      struct pr_gaps *gaps)
{
	struct perf_event_attr attr = pr_terms_attr(rings->terms, 0);
	bool has_lost = false;

	for (size_t i = 0; i < OPD_RING_RUNS; i++) {
		struct opd_ring_run run = ring->ring.runs[i];

		for (const struct perf_event_header *header; (header = opd_ring_run_next(&run));) {
			has_lost |= header->type == PERF_RECORD_LOST;
			if (header->type != PERF_RECORD_SAMPLE)
				continue;

			struct pr_gap gap = { ring->last_hit_ns,
					      opd_perf_record_time(&attr, header, header->size) };

			ring->last_hit_ns = gap.end_ns;
			ring->largest = OP_MAX(ring->largest, (size_t)header->size);
			if (ring->full_ns > gap.start_ns)
				gap.end_ns = OP_MIN(gap.end_ns, ring->full_ns);
			if (has_lost)
				pr_gaps_add(gaps, gap);
			has_lost = false;
		}
	}
	note_if_full(ring, used);
	if (ring->full_ns > ring->last_hit_ns)
		pr_gaps_add(gaps, (struct pr_gap){ ring->last_hit_ns, ring->full_ns });
}

size_t pr_ring_take(const struct pr_rings *rings, struct pr_ring *ring, struct pr_gaps *gaps)
{
	size_t used = opd_ring_take(&ring->ring);

	if (gaps)
		find_gaps(rings, ring, used, gaps);
	return used;
}

void pr_ring_give_back(struct pr_ring *ring)
{
	note_if_full(ring, opd_ring_give_back(&ring->ring));
}

struct op_cursor pr_rings_payload(const struct pr_rings *rings, const struct pr_ring *ring,
				  const struct perf_event_header *sample)
{
	struct op_cursor cursor = op_cursor_over(sample + 1, sample->size - sizeof(*sample));

	if (!rings->terms->is_privileged)
		return cursor;
	/* The address, the task, the time and the CPU come first. */
	op_cursor_array(&cursor, 4, 8);
	if (rings->terms->stack_size && !ring->is_brief)
		op_cursor_array(&cursor, op_cursor_u64(&cursor), 8);
	return op_cursor_slice(&cursor, op_cursor_u32(&cursor));
}

uint32_t pr_site_channel(const struct pr_site *site)
{
	uint32_t first = OP_NONE;

	op_for_each (binding, &site->bindings)
		first = OP_MIN(first, binding->channel);
	return first == OP_NONE ? 0 : first;
}

static size_t size_for(const struct pr_rings *rings, const struct pr_channel *channel,
		       size_t cpu_count)
{
	size_t ring_count = cpu_count * pr_terms_ring_count(rings->terms);
	size_t size = OP_MAX((size_t)LEAST_SIZE, (size_t)sysconf(_SC_PAGESIZE));
	size_t wanted = rings->terms->stack_size		 ? DEFAULT_SIZE_WITH_STACKS :
			channel->times_calls || rings->has_loops ? DEFAULT_SIZE_FOR_CALLS :
								   DEFAULT_SIZE;

	wanted = OP_MIN(wanted, DEFAULT_TOTAL_LIMIT / ring_count);
	/* The default limit on locked memory is 8 MB for all of a user's rings. */
	if (!rings->terms->is_privileged)
		wanted = OP_MIN(wanted, (4 << 20) / ring_count);
	if (channel->buffer_size && !channel->overwrites)
		wanted = channel->buffer_size;
	while (size * 2 <= wanted || size < 2 * (size_t)rings->terms->stack_size)
		size *= 2;
	return size;
}

static struct op_error *open_ring(struct pr_rings *rings, uint32_t channel, uint32_t cpu,
				  size_t *size)
{
	struct op_perf_scope scope = { rings->terms->is_privileged ? -1 : 0, (int)cpu, false };
	struct perf_event_attr attr = pr_terms_attr(rings->terms, 0);
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
	struct pr_ring ring = { .channel = channel,
				.cpu = cpu,
				.is_brief = channel == rings->terms->channels->count };

	for (;; *size /= 2) {
		struct pr_request request = { PR_OPEN_RING, .cpu = cpu, .channel = channel,
					      .number = *size };
		OP_AUTO_CLOSE int fd = pr_ask(rings->socket_fd, &request, -1, NULL);

		if (fd < 0)
			return op_perf_error(errno, "a ring for hits", &attr, scope);
		if (opd_ring_init_through(&ring.ring, rings->door, fd, *size)) {
			ring.fd = op_steal_fd(&fd);
			break;
		}
		if (*size <= 2 * OP_MAX((size_t)rings->terms->stack_size, (size_t)LEAST_SIZE))
			return op_error_advise(op_error_errno("cannot map a ring on CPU %u", cpu),
					       "raise ulimit -l, or use fewer channels");
	}
	op_vec_push(&rings->all, ring);
	if (epoll_ctl(rings->epoll_fd, EPOLL_CTL_ADD, ring.fd, &wanted))
		return op_error_errno("cannot connect the ring of CPU %u", cpu);
	return NULL;
}

struct op_error *pr_rings_init(struct pr_rings *rings)
{
	const struct pr_channel_vec *channels = rings->terms->channels;
	OP_AUTO_FREE struct op_u32_vec cpus = { 0 };

	OP_TRY(op_cpu_list_online(NULL, &cpus));
	for (uint32_t i = 0; i < pr_terms_ring_count(rings->terms) && cpus.count; i++) {
		size_t size = size_for(rings, &channels->items[i % channels->count], cpus.count);

		op_for_each (cpu, &cpus)
			OP_TRY(open_ring(rings, i, *cpu, &size));
	}
	return NULL;
}

void pr_rings_deinit(struct pr_rings *rings)
{
	op_for_each (ring, &rings->all) {
		opd_ring_deinit(&ring->ring);
		close(ring->fd);
	}
	op_vec_deinit(&rings->all);
}
