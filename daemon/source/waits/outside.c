#include "daemon/source/waits/outside.h"

#include "daemon/source/bpf/source.h"
#include "daemon/source/perf/options.h"

void opd_outside_close(struct opd_outside *outside)
{
	for (size_t i = 0; i < OPD_OUTSIDE_MEMORIES; i++) {
		if (outside->memories[i].pid)
			op_cleanup_close(&outside->memories[i].fd);
		outside->memories[i].pid = 0;
	}
	op_vec_deinit(&outside->stack);
}

/* As many bytes as there are. A memory that was opened before an exec reads as empty. */
static size_t read_memory(struct opd_outside *outside, int32_t pid, uint64_t addr, size_t size)
{
	const struct opd_host *host = opd_pipeline_host(outside->pipeline);
	__auto_type slot = &outside->memories[(uint32_t)pid % OPD_OUTSIDE_MEMORIES];
	ssize_t got = 0;

	op_vec_reserve(&outside->stack, size);
	if (slot->pid == pid)
		got = pread(slot->fd, outside->stack.items, size, (off_t)addr);
	if (!got && host->open_memory) {
		if (slot->pid)
			op_cleanup_close(&slot->fd);
		slot->pid = pid;
		slot->fd = host->open_memory(host->context, pid);
		got = pread(slot->fd, outside->stack.items, size, (off_t)addr);
	}
	return got > 0 ? (size_t)got : 0;
}

void opd_outside_read(struct opd_outside *outside, const struct opd_blocked_thread *thread,
		      uint64_t sp, uint64_t top, struct opd_record *record)
{
	struct opd_sample *sample = &record->sample;
	bool is_whole = top - sp <= (outside->stack_size ?: OPD_BPF_WHOLE_STACK_SIZE);
	uint32_t size = is_whole ? (uint32_t)(top - sp) : outside->stack_size ?: OPD_MAX_STACK_SIZE;

	sample->user_stack_size = (uint32_t)read_memory(outside, record->pid, sp, size);
	sample->user_stack = outside->stack.items;
	sample->user_stack_limit = size + is_whole;
	if (sample->user_stack_size)
		sample->capture = opd_pipeline_capture(outside->pipeline, thread);
}
