#include "tests/replay/records.h"

#include <sys/sysmacros.h>

const struct perf_event_attr replay_attr = {
	.size = sizeof(struct perf_event_attr),
	.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
		       PERF_SAMPLE_PERIOD | PERF_SAMPLE_CGROUP,
	.mmap = 1,
	.mmap2 = 1,
	.comm = 1,
	.comm_exec = 1,
	.sample_id_all = 1,
};

static void put_pair(struct op_buf *buf, int32_t first, int32_t second)
{
	op_buf_uint(buf, (uint32_t)first, 4);
	op_buf_uint(buf, (uint32_t)second, 4);
}

static void put_name(struct op_buf *buf, const char *name)
{
	op_buf_string(buf, name);
	op_buf_uint(buf, 0, -buf->count % 8);
}

static void put_when(struct op_buf *buf, const struct opd_record *record)
{
	put_pair(buf, record->pid, record->tid);
	op_buf_uint(buf, record->time_ns, 8);
	put_pair(buf, record->cpu, 0);
}

static void put_sample(struct op_buf *buf, const struct perf_event_attr *attr,
		       const struct opd_record *record)
{
	const struct opd_sample *sample = &record->sample;

	op_buf_uint(buf, sample->ip, 8);
	put_when(buf, record);
	op_buf_uint(buf, sample->weight, 8);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN) {
		op_buf_uint(buf, sample->callchain_length, 8);
		op_buf_append(buf, sample->callchain, (size_t)sample->callchain_length * 8);
	}
	if (attr->sample_type & PERF_SAMPLE_REGS_USER) {
		op_buf_uint(buf, sample->user_abi, 8);
		op_buf_append(buf, sample->user_regs,
			      (size_t)__builtin_popcountll(sample->user_regs_mask) * 8);
	}
	if (attr->sample_type & PERF_SAMPLE_STACK_USER) {
		op_buf_uint(buf, sample->user_stack_size, 8);
		op_buf_append(buf, sample->user_stack, sample->user_stack_size);
		op_buf_uint(buf, sample->user_stack_size, sample->user_stack_size ? 8 : 0);
	}
	op_buf_uint(buf, sample->cgroup_id, 8);
}

static void put_mmap(struct op_buf *buf, const struct opd_record *record)
{
	const struct opd_mmap *mmap = &record->mmap;

	put_pair(buf, record->pid, record->tid);
	op_buf_uint(buf, mmap->start, 8);
	op_buf_uint(buf, mmap->end - mmap->start, 8);
	op_buf_uint(buf, mmap->file_offset, 8);
	if (mmap->build_id.size) {
		op_buf_uint(buf, mmap->build_id.size, 4);
		op_buf_append(buf, mmap->build_id.bytes, 20);
	} else {
		put_pair(buf, (int32_t)major(mmap->device), (int32_t)minor(mmap->device));
		op_buf_uint(buf, mmap->inode, 8);
		op_buf_uint(buf, mmap->inode_generation, 8);
	}
	op_buf_uint(buf, 0, 8);
	put_name(buf, mmap->path);
}

static void put_body(struct op_buf *buf, const struct opd_record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
		put_mmap(buf, record);
		break;
	case PERF_RECORD_COMM:
		put_pair(buf, record->pid, record->tid);
		put_name(buf, record->comm);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		put_pair(buf, record->pid, record->parent.pid);
		put_pair(buf, record->tid, record->parent.tid);
		op_buf_uint(buf, record->time_ns, 8);
		break;
	case PERF_RECORD_KSYMBOL:
		op_buf_uint(buf, record->ksymbol.addr, 8);
		op_buf_uint(buf, record->ksymbol.size, 4);
		op_buf_uint(buf, PERF_RECORD_KSYMBOL_TYPE_BPF, 2);
		op_buf_uint(buf, record->ksymbol.removed, 2);
		put_name(buf, record->ksymbol.name);
		break;
	case PERF_RECORD_CGROUP:
		op_buf_uint(buf, record->cgroup.id, 8);
		put_name(buf, record->cgroup.path);
		break;
	default: /* LOST and THROTTLE both begin with two words */
		op_buf_uint(buf, 0, 8);
		op_buf_uint(buf, record->lost, 8);
		break;
	}
}

void replay_encode(const struct perf_event_attr *attr, const struct opd_record *record,
		   struct op_buf *ret)
{
	struct perf_event_header header = { record->type, record->misc, 0 };
	size_t start = ret->count;

	op_buf_extend(ret, sizeof(header));
	if (record->type == PERF_RECORD_SAMPLE) {
		put_sample(ret, attr, record);
	} else {
		put_body(ret, record);
		put_when(ret, record);
	}
	if (record->type == PERF_RECORD_MMAP) {
		header.type = PERF_RECORD_MMAP2;
		header.misc |= record->mmap.build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0;
	}
	header.size = (uint16_t)(ret->count - start);
	memcpy(ret->items + start, &header, sizeof(header));
}
