/* Hits and their counts, as text or as lines of JSON. */
#ifndef OPTRACE_PRINT_H
#define OPTRACE_PRINT_H

#include "libprobe/hit.h"
#include "opcontrol/optrace/spool.h"

/* A hit of a channel that overwrites, as it will be printed. */
struct optrace_kept {
	uint64_t serial;
	char *text;
};

struct optrace_backlog {
	OP_VEC(struct optrace_kept) hits;
	size_t first; /* those before it were overwritten */
	uint64_t size, overwritten;
};

/* Starts zeroed, but for the first three. */
struct optrace_printer {
	const struct pr_plan *plan;
	struct optrace_spool *out;
	bool json;
	struct op_buf line;
	OP_VEC(struct optrace_backlog) backlogs; /* by channel */
	uint64_t serial;
};

void optrace_printer_deinit(struct optrace_printer *printer);

/* A pr_hit_sink's function, whose context is a printer. */
void optrace_print_hit(void *context, const struct pr_hit *hit);
/* What the channels that overwrite have kept, in time order. */
void optrace_print_kept(struct optrace_printer *printer);
void optrace_print_counts(struct optrace_printer *printer);
/* Prints `line`, and empties it. */
void optrace_print_line(struct optrace_printer *printer, enum optrace_text kind);

/* In three digits and a unit, such as "5.25 ms". */
struct optrace_time_text {
	char text[32];
};

struct optrace_time_text optrace_format_time(uint64_t time_ns);
/* A place that never fired is listed only if a probe names it outright. */
bool optrace_is_named_alone(const struct pr_plan *plan, uint32_t channel, const char *label);

/* Ends the open object, and its line. */
void optrace_json_end_line(struct op_buf *buf);

#endif
