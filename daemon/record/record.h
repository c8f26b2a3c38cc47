/*
 * The decoded record, which is all that the pipeline sees of any source. Types, flags and registers
 * have the kernel's numbers. Pointers lead into the source's own bytes, so a stack is never copied
 * on its way through; they are good until the record has been followed.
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

/* A thread that stands still. */
struct opd_blocked_thread {
	int32_t pid, tid;
	const uint64_t *regs; /* as in registers.h; NULL if they and the next are not known */
	uint64_t thread_pointer;
};

/* What a source asked for with a sample's stack, which tells why a part of it is absent. */
struct opd_stack_setup {
	uint16_t max_callchain; /* the most addresses in a chain; 0 for PERF_MAX_STACK_DEPTH */
	bool is_precise; /* the CPU recorded the address before the interrupt, as PEBS and IBS do */
	bool is_shed; /* no stack was taken, because of overload */
	bool is_unsampled; /* it is time that was measured, with no address or stack */
	bool wants_user_regs;
	bool omits_user_chain, omits_kernel_chain;
};

struct opd_sample {
	uint64_t ip;
	uint64_t weight; /* of all `count` together, in the event's unit: perf's period */
	uint64_t cgroup_id; /* 0 if not recorded */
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
	uint32_t count; /* how many samples it stands for; at least 1 */
	struct opd_stack_setup setup;
	/* From the BPF source: `user_stack`, and what lies past a gap or on another stack. */
	const struct opd_stack_piece *stack_pieces;
	uint32_t stack_piece_count;
	const struct opd_goroutine *goroutine; /* or NULL */
	const struct opd_capture *capture; /* for a language's runtime; or NULL */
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
	uint32_t stream; /* the source's own number, for its gate or observer */
	uint64_t time_ns;
	int32_t pid, tid, cpu; /* -1 where absent */
	uint32_t event; /* from opd_pipeline_add_event(); OP_NONE for tracking records */
	union {
		struct opd_sample sample;
		struct opd_mmap mmap;
		struct {
			const char *comm;
			bool may_be_exec; /* its source cannot tell an exec from a rename */
		};
		struct {
			int32_t pid, tid;
		} parent; /* FORK, EXIT */
		struct {
			uint64_t lost;
			bool may_have_lost_maps;
		}; /* LOST, LOST_SAMPLES */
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

/* A sample with all that it points to, in one allocation, which the caller frees. */
struct opd_record *opd_sample_copy(const struct opd_record *record);
size_t opd_sample_copy_size(const struct opd_record *record);

#endif
