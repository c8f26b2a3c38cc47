#include "daemon/source/perf/readers.h"

#include <pthread.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "daemon/frames/runtime/late.h"
#include "libop/base/parallel.h"

/* The shortest that the scheduler grants, to anybody, from Linux 6.12. Earlier ones ignore it. */
#define SLICE_NS 100000
#define STACK_SIZE (256 << 10)

/* How the plan makes every sample begin. */
struct sample_start {
	struct perf_event_header header;
	uint64_t id, ip;
	int32_t pid, tid;
	uint64_t time_ns;
};

/* The kernel's struct sched_attr, which only the newest C libraries declare. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime_ns, deadline_ns, period_ns;
};

struct reader {
	const struct opd_readers *all;
	pthread_t thread;
	uint32_t cpu;
	int epoll_fd;
	/* Of its ring, which the pipeline's thread goes on reading too. */
	const struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size;
	uint64_t seen, announced; /* positions in it */
	struct opd_late_state scratch;
};

struct opd_readers {
	struct opd_prompt *prompt;
	int stop_fd, filling_fd;
	OP_VEC(struct reader *) list;
};

static void copy_from_ring(const struct reader *reader, uint64_t position, void *ret, size_t size)
{
	for (size_t at = 0; at < size; at += 8)
		memcpy((char *)ret + at, reader->data + ((position + at) & (reader->size - 1)), 8);
}

/* Only the newest sample's thread can still be where it was. */
static void read_newest(struct reader *reader)
{
	uint64_t head = __atomic_load_n(&reader->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = __atomic_load_n(&reader->control->data_tail, __ATOMIC_RELAXED);
	struct sample_start record, newest = { 0 };

	for (uint64_t at = OP_MAX(reader->seen, tail); at < head; at += record.header.size) {
		copy_from_ring(reader, at, &record, sizeof(record));
		/* It was given back meanwhile, and written over. */
		if (!record.header.size || record.header.size % 8)
			break;
		if (record.header.type == PERF_RECORD_SAMPLE)
			newest = record;
	}
	reader->seen = head;
	if (newest.pid)
		opd_prompt_capture(reader->all->prompt, newest.pid, newest.tid, newest.time_ns,
				   &reader->scratch);
	if (head - OP_MAX(reader->announced, tail) >= reader->size / 4) {
		reader->announced = head;
		eventfd_write(reader->all->filling_fd, 1);
	}
}

void opd_ask_for_short_slice(void)
{
	struct scheduling brief = { sizeof(brief), SCHED_OTHER, .runtime_ns = SLICE_NS,
				    .nice = getpriority(PRIO_PROCESS, 0) };

	syscall(SYS_sched_setattr, 0, &brief, 0);
}

static void *run(void *context)
{
	struct reader *reader = context;
	size_t set_size = CPU_ALLOC_SIZE(reader->cpu + 1);
	OP_AUTO_FREE cpu_set_t *own = op_calloc(1, set_size);
	struct epoll_event ready = { 0 };

	CPU_SET_S(reader->cpu, set_size, own);
	sched_setaffinity(0, set_size, own);
	opd_ask_for_short_slice();
	while (!ready.data.u32)
		if (epoll_wait(reader->epoll_fd, &ready, 1, -1) == 1 && !ready.data.u32)
			read_newest(reader);
	return NULL;
}

static bool watch(int epoll_fd, int fd, uint32_t is_stop)
{
	return !epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd,
			  &(struct epoll_event){ EPOLLIN | EPOLLET, { .u32 = is_stop } });
}

static bool start_thread(struct reader *reader)
{
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);

	int failure = op_thread_start(&reader->thread, &attributes, run, reader);

	pthread_attr_destroy(&attributes);
	return !failure;
}

static bool add_reader(struct opd_readers *readers, const struct opd_percpu *percpu)
{
	const struct opd_ring *ring = &percpu->rings[OPD_RING_STACKS];
	OP_AUTO_FREE struct reader *reader = op_new(struct reader);
	OP_AUTO_CLOSE int epoll_fd = epoll_create1(EPOLL_CLOEXEC);

	reader->all = readers;
	reader->cpu = percpu->cpu;
	reader->epoll_fd = epoll_fd;
	reader->control = ring->control;
	reader->data = ring->data;
	reader->size = ring->size;
	if (!ring->control || !watch(epoll_fd, percpu->ring_fds[OPD_RING_STACKS], false) ||
	    !watch(epoll_fd, readers->stop_fd, true) || !start_thread(reader))
		return false;
	op_steal_fd(&epoll_fd);
	op_vec_push(&readers->list, op_steal(reader));
	return true;
}

struct opd_readers *opd_readers_create(struct opd_attachment *attachment, struct opd_prompt *prompt)
{
	struct opd_readers *readers = op_new(struct opd_readers);

	readers->prompt = prompt;
	readers->stop_fd = eventfd(0, EFD_CLOEXEC);
	readers->filling_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (!watch(attachment->epoll_fd, readers->filling_fd, false))
		return readers;
	op_for_each (percpu, &attachment->percpus) {
		if (!add_reader(readers, percpu))
			continue;
		/* Polling a ring clears its wake-up, so only one may poll it. */
		epoll_ctl(attachment->epoll_fd, EPOLL_CTL_DEL, percpu->ring_fds[OPD_RING_STACKS],
			  NULL);
		opd_percpu_switch(percpu, OPD_RING_STACKS, false);
		percpu->is_prompt = true;
		opd_percpu_switch(percpu, OPD_RING_STACKS, !percpu->shed_until_ns);
	}
	return readers;
}

void opd_readers_destroy(struct opd_readers *readers)
{
	if (!readers)
		return;
	eventfd_write(readers->stop_fd, 1);
	op_for_each (reader, &readers->list) {
		pthread_join((*reader)->thread, NULL);
		close((*reader)->epoll_fd);
		free(*reader);
	}
	op_vec_deinit(&readers->list);
	op_cleanup_close(&readers->stop_fd);
	op_cleanup_close(&readers->filling_fd);
	free(readers);
}
