/*
 * What optrace's worker may ask of its supervisor, which has the privilege. A request and a reply
 * are each one message of a fixed size, with at most one descriptor. No request holds bytecode, an
 * event's attributes or a path.
 */
#ifndef PR_REQUEST_H
#define PR_REQUEST_H

#include "daemon/source/perf/target.h"
#include "daemon/source/perf/tracking.h"
#include "libprobe/plan/plan.h"

/* What is settled from the command line and the kernel, before any file of the target is read. */
struct pr_terms {
	struct opd_target target;
	const struct pr_channel_vec *channels;
	struct opd_features features;
	uint32_t stack_size; /* 0 without stacks */
	/*
	 * If not 0, only the return of a call that took longer comes with a stack. All other hits
	 * are brief, and have rings of their own, after the one channel's.
	 */
	uint64_t slow_call_ns;
	bool is_privileged; /* else only hardware breakpoints can be had */
	bool has_many_uprobes;
	bool allows_uretprobes;
};

/* How many rings each CPU has. */
static inline size_t pr_terms_ring_count(const struct pr_terms *terms)
{
	return terms->channels->count + (terms->slow_call_ns != 0);
}

enum pr_request_kind {
	/* The plan is good. The reply brings the output, unless that is the standard one. */
	PR_BEGIN,
	/* To hold a command: see ptracer.h. The reply's first number is whether it is held. */
	PR_HOLD,
	/* All is armed that can be, so a command may start. */
	PR_ARMED,
	/* The answer to PR_ORDER_STOP. `number` is a pr_verdict. */
	PR_RESUME,
	/* The process `pid` still ran when tracing ended, and so did the command. */
	PR_STILL_RUNS,
	/*
	 * Tracing is over, and the worker takes no more PR_ORDER_STOP; it only waits for its output
	 * to be read. The reply's first number is whether optrace has been asked to terminate.
	 */
	PR_DISARMED,

	/*
	 * The rest are for the armer. An event for the ring of `channel` on `cpu`, of `number`
	 * bytes.
	 */
	PR_OPEN_RING,
	/* An event that samples thread `pid` on `cpu` when it runs the instruction at `number`. */
	PR_OPEN_BREAKPOINT,
	/* A value for the next program: `type`, and `count` of `ops`. */
	PR_ADD_VALUE,
	/*
	 * A program in the role `number`, for `site_kind` and `channel`. The reply has its number.
	 */
	PR_MAKE_PROGRAM,
	/* Puts the program `number` at `count` of `spots`: in `pid`, and in the file that comes. */
	PR_LINK,
	/* The process `pid` has ended, so that its number may go to a stranger. */
	PR_FORGET,
	/* The reply has the hits that the site `number` lost, and those that it only counted. */
	PR_READ_COUNTERS,
};

/* An order for the worker: a thread is held. To this is added its pid, if it has just execed. */
#define PR_ORDER_STOP (1 << 24)
/* Another, after PR_DISARMED: to wait no longer. */
#define PR_ORDER_GIVE_UP (PR_ORDER_STOP - 1)

enum pr_request_flag {
	PR_STOPS_CALLS = 1 << 0,
	PR_IN_KERNEL = 1 << 1,
	PR_READS_REGISTERS = 1 << 2,
	PR_READS_FRAME = 1 << 3,
	PR_LEAVES_FRAME = 1 << 4,
	PR_IS_BRIEF = 1 << 5,
};

#define PR_MAX_SPOTS 256

struct pr_spot {
	uint64_t address; /* in the kernel; or a tracepoint's id; or an offset in a file */
	uint64_t semaphore_offset;
	uint32_t site;
};

struct pr_request {
	uint32_t kind, flags;
	int32_t pid;
	uint32_t cpu, channel, site_kind, count;
	uint64_t number;
	struct pr_type type;
	union {
		struct pr_spot spots[PR_MAX_SPOTS];
		struct pr_op ops[PR_MAX_OPS];
	};
};

struct pr_reply {
	int error; /* an errno value, or 0 */
	uint64_t numbers[2];
};

/*
 * Returns the descriptor that came, or -1; errno is the reply's error. `given_fd` may be -1, and
 * `reply` NULL.
 */
int pr_ask(int socket_fd, const struct pr_request *request, int given_fd, struct pr_reply *reply);

/* For a request that was refused with ECHILD. */
OP_ALLOCATES struct op_error *pr_stranger_error(int32_t pid);

/* What a ring's samples are made of. Of the flags, all but PR_IS_BRIEF are for a breakpoint's. */
struct perf_event_attr pr_terms_attr(const struct pr_terms *terms, uint32_t flags);

#endif
