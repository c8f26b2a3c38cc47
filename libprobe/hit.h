/*
 * From the samples that the pipeline has put in order and unwound, to hits with names and values.
 */
#ifndef PR_HIT_H
#define PR_HIT_H

#include "daemon/collect/pipeline.h"
#include "libprobe/turns.h"

struct pr_frame {
	const char *symbol; /* NULL if it has none */
	const char *image;
	uint64_t address; /* as the image has it */
	bool inlined;
};

/* Good until the sink returns. */
struct pr_hit {
	uint64_t wall_ns;
	int32_t pid, tid, cpu;
	const char *comm;
	const struct pr_binding *binding;
	const struct pr_value *slots; /* which the binding's columns refer to */
	const struct pr_frame *frames; /* the leaf first; none without stacks */
	size_t frame_count;
	bool stack_cut;
	uint64_t duration_ns; /* of a call that is timed, which has just returned */
};

struct pr_hit_sink {
	void (*take)(void *context, const struct pr_hit *hit); /* NULL to count only */
	void *context;
};

/* Each stream of the pipeline carries the samples of one site, for one channel. */
struct pr_route {
	struct pr_site *site;
	uint32_t channel;
	bool is_brief; /* its samples have no stack: see struct pr_terms */
};

struct pr_known_image {
	uint64_t serial;
	struct pr_image *image;
};

/* Starts zeroed, but for the first five. */
struct pr_hit_reader {
	struct pr_plan *plan;
	struct pr_hit_sink sink;
	uint32_t stack_depth;
	int64_t wall_offset_ns;
	int32_t waiting_pid; /* a command that is still a copy of this program, or 0 */

	/* Sites are armed and disarmed one after another, so calls are followed only between these.
	 */
	uint64_t armed_ns, disarmed_ns; /* the second is 0 until then */
	uint64_t unread; /* values that lay outside what came with a breakpoint's sample */
	uint64_t unweighed; /* hits whose weight was negative or could not be read */
	struct pr_calls calls;
	struct pr_turns turns;
	OP_VEC(struct pr_route) routes; /* by stream */
	OP_VEC(struct pr_frame) frames;
	OP_TABLE(struct pr_known_image) images;
};

struct opd_observer pr_hit_reader_observer(struct pr_hit_reader *reader);
/*
 * It pairs calls, and keeps from the observer all of their samples but the returns that are wanted.
 * Of a loop at a function's entry, it lets only the calls pass.
 */
struct opd_gate pr_hit_reader_gate(struct pr_hit_reader *reader);
void pr_hit_reader_deinit(struct pr_hit_reader *reader);

#endif
