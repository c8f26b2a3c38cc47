#include "daemon/source/perf/decode.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "libop/base/alloc.h"

#define SAMPLE_ID_FIELDS                                                               \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

enum { HEADER_SIZE = sizeof(struct perf_event_header), BRANCH_ENTRY_SIZE = 24 };

/* The size of the words that stand for these bits. */
static size_t words(uint64_t bits)
{
	size_t size = 0;

	for (; bits; bits &= bits - 1)
		size += 8;
	return size;
}

static struct perf_event_header header_of(const void *bytes)
{
	struct perf_event_header header;

	memcpy(&header, bytes, sizeof(header));
	return header;
}

/*
 * Reads a word that lies `from_start` into a sample's body, or `from_end` before any other's end.
 */
static uint64_t peek(const struct perf_event_attr *attr, const void *bytes, size_t size,
		     size_t from_start, size_t from_end)
{
	struct op_cursor cursor = op_cursor_over(bytes, size);

	if (header_of(bytes).type == PERF_RECORD_SAMPLE)
		op_cursor_seek(&cursor, HEADER_SIZE + from_start);
	else if (attr->sample_id_all && size >= HEADER_SIZE + from_end)
		op_cursor_seek(&cursor, size - from_end);
	else
		return 0;
	return op_cursor_u64(&cursor);
}

uint64_t opd_perf_record_time(const struct perf_event_attr *attr, const void *bytes, size_t size)
{
	uint64_t type = attr->sample_type;

	if (!(type & PERF_SAMPLE_TIME))
		return 0;
	return peek(attr, bytes, size,
		    words(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)),
		    words(type & SAMPLE_ID_FIELDS & ~(uint64_t)PERF_SAMPLE_TID));
}

uint64_t opd_perf_record_id(const struct perf_event_attr *attr, const void *bytes, size_t size)
{
	uint64_t type = attr->sample_type;

	if (type & PERF_SAMPLE_IDENTIFIER)
		return peek(attr, bytes, size, 0, 8);
	if (!(type & PERF_SAMPLE_ID))
		return 0;
	return peek(attr, bytes, size,
		    words(type &
			  (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)),
		    words(type & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)));
}

static inline uint64_t optional(struct op_cursor *cursor, uint64_t present)
{
	return present ? op_cursor_u64(cursor) : 0;
}

static inline void read_task(struct op_cursor *cursor, struct opd_record *ret)
{
	ret->pid = (int32_t)op_cursor_u32(cursor);
	ret->tid = (int32_t)op_cursor_u32(cursor);
}

static inline void read_cpu(struct op_cursor *cursor, uint64_t type, struct opd_record *ret)
{
	optional(cursor, type & PERF_SAMPLE_ID);
	optional(cursor, type & PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU)
		ret->cpu = (int32_t)(uint32_t)op_cursor_u64(cursor);
}

static void skip_counter_values(struct op_cursor *cursor, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? op_cursor_u64(cursor) : 1;
	uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

	op_cursor_bytes(cursor, words(format & times));
	op_cursor_array(cursor, count, 8 + words(format & ~(times | PERF_FORMAT_GROUP)));
}

static void skip_branches(struct op_cursor *cursor, uint64_t branch_type)
{
	const uint64_t with_counters = UINT64_C(1)
				       << 19; /* PERF_SAMPLE_BRANCH_COUNTERS, Linux 6.8 */
	uint64_t count = op_cursor_u64(cursor);

	optional(cursor, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
	op_cursor_array(cursor, count, BRANCH_ENTRY_SIZE + words(branch_type & with_counters));
}

static void read_user_state(struct op_cursor *cursor, const struct perf_event_attr *attr,
			    struct opd_sample *ret)
{
	ret->user_abi = (uint32_t)optional(cursor, attr->sample_type & PERF_SAMPLE_REGS_USER);
	if (ret->user_abi) {
		ret->user_regs_mask = attr->sample_regs_user;
		ret->user_regs = op_cursor_bytes(cursor, words(attr->sample_regs_user));
	}
	uint64_t limit = optional(cursor, attr->sample_type & PERF_SAMPLE_STACK_USER);

	if (limit) {
		ret->user_stack = op_cursor_bytes(cursor, limit);
		uint64_t copied = op_cursor_u64(cursor);

		ret->user_stack_limit = (uint32_t)limit;
		ret->user_stack_size = (uint32_t)OP_MIN(copied, limit);
	}
}

static void read_sample_extras(struct op_cursor *cursor, const struct perf_event_attr *attr,
			       struct opd_sample *ret)
{
	uint64_t type = attr->sample_type;

	if (type & PERF_SAMPLE_READ)
		skip_counter_values(cursor, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		uint64_t length = op_cursor_u64(cursor);

		ret->callchain = op_cursor_array(cursor, length, 8);
		ret->callchain_length = (uint32_t)length;
	}
	if (type & PERF_SAMPLE_RAW) {
		ret->raw_size = op_cursor_u32(cursor);
		ret->raw = op_cursor_bytes(cursor, ret->raw_size);
		cursor->failed |= cursor->position % 8 != 0;
	}
	if (type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(cursor, attr->branch_sample_type);
	read_user_state(cursor, attr, ret);
	optional(cursor, type & PERF_SAMPLE_WEIGHT_TYPE);
	op_cursor_bytes(cursor, words(type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION)));
	if (optional(cursor, type & PERF_SAMPLE_REGS_INTR))
		op_cursor_bytes(cursor, words(attr->sample_regs_intr));
	optional(cursor, type & PERF_SAMPLE_PHYS_ADDR);
}

static bool read_sample(struct op_cursor cursor, const struct perf_event_attr *attr,
			struct opd_record *ret)
{
	const uint64_t plain = SAMPLE_ID_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR |
			       PERF_SAMPLE_PERIOD | PERF_SAMPLE_CGROUP;
	uint64_t type = attr->sample_type;
	struct opd_sample *sample = &ret->sample;

	*sample = (struct opd_sample){ .count = 1 };
	optional(&cursor, type & PERF_SAMPLE_IDENTIFIER);
	sample->ip = optional(&cursor, type & PERF_SAMPLE_IP);
	if (type & PERF_SAMPLE_TID)
		read_task(&cursor, ret);
	ret->time_ns = optional(&cursor, type & PERF_SAMPLE_TIME);
	optional(&cursor, type & PERF_SAMPLE_ADDR);
	read_cpu(&cursor, type, ret);
	if (type & PERF_SAMPLE_PERIOD)
		sample->weight = op_cursor_u64(&cursor);
	else
		sample->weight = attr->freq || !attr->sample_period ? 1 : attr->sample_period;
	if (type & ~plain) {
		struct op_cursor extras = cursor; /* so that `cursor` can stay in registers */

		read_sample_extras(&extras, attr, sample);
		cursor = extras;
	}
	sample->cgroup_id = optional(&cursor, type & PERF_SAMPLE_CGROUP);
	return !cursor.failed;
}

/*
 * Once the kernel has set the flag for one event, it leaves it set for the next, which may not have
 * asked for build-ids. And perf inject writes true ones for such events. So the bytes decide: a
 * build-id's size lies where the major number does, and its random bytes where the minor number and
 * the inode's generation have zeros.
 */
static bool has_build_id(struct op_cursor cursor, const struct perf_event_attr *attr, uint16_t misc)
{
	uint32_t major = op_cursor_u32(&cursor), minor = op_cursor_u32(&cursor);

	op_cursor_u64(&cursor); /* the inode */

	uint64_t generation = op_cursor_u64(&cursor);

	return (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) &&
	       (attr->build_id || (major && major <= 20 && (minor >> 20 || generation >> 32)));
}

static void read_file_identity(struct op_cursor *cursor, const struct perf_event_attr *attr,
			       uint16_t misc, struct opd_mmap *ret)
{
	if (has_build_id(*cursor, attr, misc)) {
		size_t size = op_cursor_u32(cursor) & 0xff;
		const void *bytes = op_cursor_bytes(cursor, 20);

		if (bytes)
			ret->build_id = op_id_from_bytes(bytes, OP_MIN(size, 20));
	} else {
		uint32_t major = op_cursor_u32(cursor), minor = op_cursor_u32(cursor);

		ret->device = makedev(major, minor);
		ret->inode = op_cursor_u64(cursor);
		ret->inode_generation = op_cursor_u64(cursor);
	}
	op_cursor_u32(cursor); /* protection */
	ret->shared = op_cursor_u32(cursor) & MAP_SHARED;
}

static void read_mmap(struct op_cursor *cursor, const struct perf_event_attr *attr,
		      struct opd_record *ret)
{
	struct opd_mmap *mmap = &ret->mmap;

	*mmap = (struct opd_mmap){ .executable = !(ret->misc & PERF_RECORD_MISC_MMAP_DATA) };
	read_task(cursor, ret);
	mmap->start = op_cursor_u64(cursor);
	if (__builtin_add_overflow(mmap->start, op_cursor_u64(cursor), &mmap->end))
		mmap->end = UINT64_MAX;
	mmap->file_offset = op_cursor_u64(cursor);
	if (ret->type == PERF_RECORD_MMAP2)
		read_file_identity(cursor, attr, ret->misc, mmap);
	mmap->path = op_cursor_string(cursor);
	ret->type = PERF_RECORD_MMAP;
}

static void read_body(struct op_cursor *cursor, const struct perf_event_attr *attr,
		      struct opd_record *ret)
{
	switch (ret->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		read_mmap(cursor, attr, ret);
		break;
	case PERF_RECORD_COMM:
		read_task(cursor, ret);
		ret->comm = op_cursor_string(cursor);
		ret->may_be_exec = !attr->comm_exec;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		ret->pid = (int32_t)op_cursor_u32(cursor);
		ret->parent.pid = (int32_t)op_cursor_u32(cursor);
		ret->tid = (int32_t)op_cursor_u32(cursor);
		ret->parent.tid = (int32_t)op_cursor_u32(cursor);
		break;
	case PERF_RECORD_LOST:
		op_cursor_u64(cursor);
		/* fall through */
	case PERF_RECORD_LOST_SAMPLES:
		ret->lost = op_cursor_u64(cursor);
		ret->may_have_lost_maps = ret->type == PERF_RECORD_LOST && attr->mmap;
		break;
	case PERF_RECORD_KSYMBOL:
		ret->ksymbol.addr = op_cursor_u64(cursor);
		ret->ksymbol.size = op_cursor_u32(cursor);
		op_cursor_u16(cursor);
		ret->ksymbol.removed = op_cursor_u16(cursor) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
		ret->ksymbol.name = op_cursor_string(cursor);
		break;
	case PERF_RECORD_CGROUP:
		ret->cgroup.id = op_cursor_u64(cursor);
		ret->cgroup.path = op_cursor_string(cursor);
		break;
	default:
		break;
	}
}

static bool read_other(struct op_cursor cursor, const struct perf_event_attr *attr,
		       struct opd_record *ret)
{
	uint64_t type = attr->sample_id_all ? attr->sample_type & SAMPLE_ID_FIELDS : 0;
	struct op_cursor trailer = cursor;

	/*
	 * Tools that make up records do not all give them the trailer, so the body may overlap it.
	 */
	if (op_cursor_left(&cursor) >= words(type)) {
		op_cursor_seek(&trailer, cursor.size - words(type));
		if (type & PERF_SAMPLE_TID)
			read_task(&trailer, ret);
		ret->time_ns = optional(&trailer, type & PERF_SAMPLE_TIME);
		read_cpu(&trailer, type, ret);
	}
	read_body(&cursor, attr, ret);
	return !cursor.failed;
}

bool opd_perf_decode(const struct perf_event_attr *attr, const void *bytes, size_t size,
		     struct opd_record *ret)
{
	struct op_cursor cursor = op_cursor_over(bytes, size);

	ret->type = op_cursor_u32(&cursor);
	ret->misc = op_cursor_u16(&cursor);
	op_cursor_u16(&cursor);
	ret->time_ns = 0;
	ret->pid = ret->tid = ret->cpu = -1;
	return ret->type == PERF_RECORD_SAMPLE ? read_sample(cursor, attr, ret) :
						 read_other(cursor, attr, ret);
}
