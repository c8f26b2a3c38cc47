/*
 * The kernel's records, decoded. A stream is one perf_event_attr, which gives its records their
 * layout. Pointers lead into the raw record, and are good for as long as it is; they are 8-aligned
 * if it is.
 */
#ifndef OPD_RECORD_RECORD_H
#define OPD_RECORD_RECORD_H

#include <linux/perf_event.h>

#include "daemon/record/capture.h"
#include "libop/base/cursor.h"
#include "libop/store/image.h"

/* PERF_CONTEXT_USER_DEFERRED: a cookie follows, and the user's part is not in this chain. */
#define OPD_CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* Part of a stack, as it was at the moment of a sample. */
struct opd_stack_piece {
	uint64_t addr;
	const uint8_t *bytes;
	uint32_t size;
};

struct opd_sample {
	uint64_t ip;
	uint64_t period;
	uint64_t cgroup_id; /* 0 if not recorded */
	uint64_t addr;
	const uint64_t *callchain; /* with the PERF_CONTEXT_ marks */
	uint32_t callchain_length;
	const void *raw;
	uint32_t raw_size;
	uint32_t user_abi; /* PERF_SAMPLE_REGS_ABI_; NONE if there are no registers */
	uint64_t user_regs_mask;
	const uint64_t *user_regs; /* one for each bit of the mask */
	const uint8_t *user_stack; /* from the user's stack pointer up */
	uint32_t user_stack_size; /* the bytes that the kernel could copy */
	uint32_t user_stack_limit; /* the bytes that it had room for */
	/* From the BPF source: what lies beyond `user_stack`, past a gap or on another stack. */
	const struct opd_stack_piece *stack_pieces;
	uint32_t stack_piece_count;
	const struct opd_capture *capture; /* or NULL */
};

/* A mapping as the kernel or /proc describes it. */
struct opd_mmap {
	uint64_t start, end;
	uint64_t file_offset;
	const char *path;
	struct op_id build_id; /* or else, if the inode is not 0: */
	uint64_t device, inode, inode_generation;
	bool executable, shared;
};

struct opd_record {
	uint32_t type; /* PERF_RECORD_; MMAP2 is given as MMAP */
	uint16_t misc;
	uint32_t stream;
	uint64_t time_ns;
	int32_t pid, tid, cpu; /* -1 where absent */
	union {
		struct opd_sample sample;
		struct opd_mmap mmap;
		const char *comm;
		struct {
			int32_t pid, tid;
		} parent; /* FORK, EXIT */
		uint64_t lost; /* LOST, LOST_SAMPLES */
		struct {
			uint64_t addr;
			uint32_t size;
			bool removed;
			const char *name;
		} ksymbol;
		struct {
			uint64_t id;
			const char *path;
		} cgroup;
	};
};

/*
 * Decodes one whole record, but for `stream`. Types that nothing here uses get only the common
 * fields. Returns false if the record does not fit its layout.
 */
bool opd_record_decode(const struct perf_event_attr *attr, const void *bytes, size_t size,
		       struct opd_record *ret);

/* One field of a record that has at least its header; 0 where the layout has none. */
uint64_t opd_record_time(const struct perf_event_attr *attr, const void *bytes, size_t size);
uint64_t opd_record_id(const struct perf_event_attr *attr, const void *bytes, size_t size);

/* A sample with all that it points to, in one allocation, which the caller frees. */
struct opd_record *opd_sample_copy(const struct opd_record *record);
size_t opd_sample_copy_size(const struct opd_record *record);

#endif
