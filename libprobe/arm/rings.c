#include "libprobe/arm/rings.h"

#include <errno.h>
#include <sys/epoll.h>

#include "libop/event/cpu.h"
#include "libop/event/open.h"
#include "libprobe/arm/bpf.h"

enum {
	DEFAULT_SIZE = 2 << 20,
	DEFAULT_SIZE_WITH_STACKS = 32 << 20,
	DEFAULT_TOTAL_LIMIT = 256 << 20,
	LEAST_SIZE = 4 << 10,
	FRAME_COPY_SIZE = 4096,
};

static bool reads_memory(const struct pr_site *site)
{
	op_for_each (fetch, &site->fetches)
		op_for_each (op, &fetch->ops)
			if (op->code == PR_OP_LOAD)
				return true;
	return false;
}

struct perf_event_attr pr_rings_attr(const struct pr_rings *rings, const struct pr_site *site)
{
	bool is_privileged = rings->plan->is_privileged;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = is_privileged ? PERF_COUNT_SW_BPF_OUTPUT : PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CPU |
			       (is_privileged ? PERF_SAMPLE_RAW : PERF_SAMPLE_IDENTIFIER),
		.exclude_kernel = !is_privileged,
		.exclude_hv = !is_privileged,
		.exclude_callchain_kernel = !is_privileged,
		.sample_stack_user = rings->stack_size,
	};

	if (!is_privileged && site && reads_memory(site))
		attr.sample_stack_user = OP_MAX(rings->stack_size, (uint32_t)FRAME_COPY_SIZE);
	if (rings->stack_size)
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (attr.sample_stack_user)
		attr.sample_type |= PERF_SAMPLE_STACK_USER;
	if (rings->stack_size || (!is_privileged && site && site->fetches.count)) {
		attr.sample_type |= PERF_SAMPLE_REGS_USER;
		attr.sample_regs_user = pr_arch_register_mask();
	}
	if (rings->features.cgroup)
		attr.sample_type |= PERF_SAMPLE_CGROUP;
	opd_attr_prepare(&attr, &rings->features);
	attr.disabled = 0;
	return attr;
}

struct op_cursor pr_rings_payload(const struct pr_rings *rings,
				  const struct perf_event_header *sample)
{
	struct op_cursor cursor = op_cursor_over(sample + 1, sample->size - sizeof(*sample));

	if (!rings->plan->is_privileged)
		return cursor;
	/* The address, the task, the time and the CPU come first. */
	op_cursor_array(&cursor, 4, 8);
	if (rings->stack_size)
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
	size_t ring_count = cpu_count * rings->plan->channels->count;
	size_t size = OP_MAX((size_t)LEAST_SIZE, (size_t)sysconf(_SC_PAGESIZE));
	size_t wanted = rings->stack_size ? DEFAULT_SIZE_WITH_STACKS : DEFAULT_SIZE;

	wanted = OP_MIN(wanted, DEFAULT_TOTAL_LIMIT / ring_count);
	/* The default limit on locked memory is 8 MB for all of a user's rings. */
	if (!rings->plan->is_privileged)
		wanted = OP_MIN(wanted, (4 << 20) / ring_count);
	if (channel->buffer_size && !channel->overwrites)
		wanted = channel->buffer_size;
	while (size * 2 <= wanted || size < 2 * (size_t)rings->stack_size)
		size *= 2;
	return size;
}

static struct op_error *open_ring(struct pr_rings *rings, uint32_t channel, uint32_t cpu,
				  size_t *size)
{
	struct op_perf_scope scope = { rings->plan->is_privileged ? -1 : 0, (int)cpu, false };
	struct perf_event_attr attr = pr_rings_attr(rings, NULL);
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
	struct pr_ring ring = { .channel = channel, .cpu = cpu };

	for (;; *size /= 2) {
		attr.watermark = 1;
		attr.wakeup_watermark = (uint32_t)(*size / 8);

		OP_AUTO_CLOSE int fd = op_perf_open(&attr, scope);

		if (fd < 0)
			return op_perf_error(errno, "a ring for hits", &attr, scope);
		if (opd_ring_init(&ring.ring, fd, *size)) {
			ring.fd = op_steal_fd(&fd);
			break;
		}
		if (*size <= 2 * OP_MAX((size_t)rings->stack_size, (size_t)LEAST_SIZE))
			return op_error_advise(op_error_errno("cannot map a ring on CPU %u", cpu),
					       "raise ulimit -l, or use fewer channels");
	}
	op_vec_push(&rings->all, ring);
	if (epoll_ctl(rings->epoll_fd, EPOLL_CTL_ADD, ring.fd, &wanted) ||
	    (rings->plan->is_privileged &&
	     !pr_bpf_map_put(rings->maps.items[channel], cpu, &ring.fd)))
		return op_error_errno("cannot connect the ring of CPU %u", cpu);
	return NULL;
}

struct op_error *pr_rings_init(struct pr_rings *rings)
{
	const struct pr_channel_vec *channels = rings->plan->channels;
	OP_AUTO_FREE struct op_u32_vec cpus = { 0 };

	OP_TRY(op_cpu_list_online(NULL, &cpus));
	for (uint32_t i = 0; i < channels->count && cpus.count; i++) {
		size_t size = size_for(rings, &channels->items[i], cpus.count);

		if (rings->plan->is_privileged)
			op_vec_push(&rings->maps,
				    pr_bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4,
						      cpus.items[cpus.count - 1] + 1));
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
	op_for_each (map, &rings->maps)
		op_cleanup_close(map);
	op_vec_deinit(&rings->all);
	op_vec_deinit(&rings->maps);
}
