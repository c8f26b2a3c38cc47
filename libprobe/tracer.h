/*
 * A plan at work: it arms the sites, follows the target, and sends each hit through the pipeline,
 * where it is put in order, unwound and perhaps stored, and from there to a sink. Its owner polls
 * one descriptor, from one thread.
 */
#ifndef PR_TRACER_H
#define PR_TRACER_H

#include "daemon/source/perf/target.h"
#include "libop/event/child.h"
#include "libop/store/writer.h"
#include "libprobe/hit.h"

/* How often pr_tracer_work() is due, even if the descriptor is quiet. */
#define PR_ROUND_MS 50

struct pr_tracer_options {
	struct pr_plan *plan; /* these pointers outlive the tracer */
	struct opd_target target;
	int cgroup_fd; /* or -1 */
	struct op_child *child; /* for a command, not yet released; the tracer reaps it */
	bool holds_command;
	uint32_t stack_depth, stack_size; /* 0 for no stacks */
	struct op_writer *writer; /* or NULL */
	struct pr_hit_sink sink;
};

struct pr_tracer;

/* Arms all that can be armed before a command has started. Block SIGCHLD first. */
OP_MUST_CHECK struct op_error *pr_tracer_create(const struct pr_tracer_options *options,
						struct pr_tracer **ret);
void pr_tracer_destroy(struct pr_tracer *tracer);
OP_DEFINE_AUTO(pr_tracer)

int pr_tracer_fd(const struct pr_tracer *tracer);
/*
 * Does not block. Call it on SIGCHLD too. It fails only if a command's program could not be armed,
 * and has then killed the command, before its first instruction.
 */
OP_MUST_CHECK struct op_error *pr_tracer_work(struct pr_tracer *tracer);
/* Lets the command go on where it is held, even after the finish. Returns whether it has ended. */
bool pr_tracer_reap(struct pr_tracer *tracer);
/* Disarms, delivers the last hits, and warns of what was lost, late or never matched. */
OP_MUST_CHECK struct op_error *pr_tracer_finish(struct pr_tracer *tracer);

#endif
