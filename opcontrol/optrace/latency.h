/* What --latency prints: for each function, how long its calls took, and which were not timed. */
#ifndef OPTRACE_LATENCY_H
#define OPTRACE_LATENCY_H

#include "libprobe/durations.h"
#include "opcontrol/optrace/print.h"

/* The histogram's rows begin at 0, and then at 1, 2, 5, 10, 20 and so on nanoseconds. */
#define OPTRACE_HISTOGRAM_ROWS 57

/* Overloads and specialised copies of a function have one label, and count together. */
struct optrace_latency {
	const char *label;
	const struct pr_image *image;
	const char *function;
	struct pr_durations durations;
	uint64_t histogram[OPTRACE_HISTOGRAM_ROWS];
};

/* Starts zeroed. */
struct optrace_latencies {
	OP_TABLE(struct optrace_latency) functions;
};

void optrace_latencies_deinit(struct optrace_latencies *latencies);

/* A pr_hit_sink's function, whose context is the latencies. */
void optrace_latencies_add(void *context, const struct pr_hit *hit);
/* Nothing can be added afterwards. */
void optrace_print_latencies(struct optrace_printer *printer, struct optrace_latencies *latencies);
void optrace_warn_of_untimed(const struct pr_plan *plan);

#endif
