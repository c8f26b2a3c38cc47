/*
 * A plan at work: it arms the sites, follows the target, and sends each hit through the pipeline,
 * where it is put in order, unwound and perhaps stored, and from there to a sink. Its owner polls
 * one descriptor, from one thread. It needs no privilege: see arm/request.h.
 */
#ifndef PR_TRACER_H
#define PR_TRACER_H

#include "libop/store/writer.h"
#include "libprobe/arm/request.h"
#include "libprobe/hit.h"

/* How often pr_tracer_work() is due, even if the descriptor is quiet. */
#define PR_ROUND_MS 50

struct pr_tracer_options {
	struct pr_plan *plan; /* these pointers outlive the tracer */
	const struct pr_terms *terms;
	int socket_fd; /* for pr_ask() */
	pid_t supervisor_pid;
	int cgroup_fd; /* or -1 */
	const char *command_path; /* or NULL */
	uint32_t stack_depth; /* 0 for no stacks */
	struct op_writer *writer; /* or NULL */
	struct pr_hit_sink sink;
};

struct pr_tracer;

/* Arms all that can be armed before a command has started, and then lets it start. */
OP_MUST_CHECK struct op_error *pr_tracer_create(const struct pr_tracer_options *options,
						struct pr_tracer **ret);
void pr_tracer_destroy(struct pr_tracer *tracer);
OP_DEFINE_AUTO(pr_tracer)

int pr_tracer_fd(const struct pr_tracer *tracer);
/* Does not block. */
void pr_tracer_work(struct pr_tracer *tracer);
/*
 * Answers PR_ORDER_STOP. It fails only if a command's program could not be armed, and the command
 * is then killed, before its first instruction.
 */
OP_MUST_CHECK struct op_error *pr_tracer_take_stop(struct pr_tracer *tracer, pid_t execed_pid);
/* Disarms, delivers the last hits, and warns of what was lost, late or never matched. */
OP_MUST_CHECK struct op_error *pr_tracer_finish(struct pr_tracer *tracer);

#endif
