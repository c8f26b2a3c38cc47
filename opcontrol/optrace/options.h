/* optrace's command line. */
#ifndef OPTRACE_OPTIONS_H
#define OPTRACE_OPTIONS_H

#include "daemon/source/perf/target.h"
#include "libprobe/plan/plan.h"

enum optrace_action { OPTRACE_TRACE, OPTRACE_LIST, OPTRACE_LINES, OPTRACE_VARS };

struct optrace_options {
	enum optrace_action action;
	struct pr_spec *subject; /* of a listing */
	struct pr_channel_vec channels;
	bool has_target;
	struct opd_target target;
	const char *const *command; /* in argv; NULL if there is none */
	struct pr_search search;
	char *cgroup, *vmlinux, *output_path, *session_dir;
	uint64_t stack_depth, stack_size, max_places;
	uint64_t duration_ns, slower_than_ns; /* 0 if not given */
	bool times_calls; /* --latency or --slower-than */
	bool counts, json, holds_command, allows_uretprobes;
	bool answered; /* it was --help or --version */
};

/* What a trace prints. */
enum optrace_output { OPTRACE_HITS, OPTRACE_COUNTS, OPTRACE_LATENCIES };

enum optrace_output optrace_output_of(const struct optrace_options *options);

/* `options` starts zeroed. */
OP_MUST_CHECK struct op_error *optrace_options_init(int argc, char **argv,
						    struct optrace_options *options);
void optrace_options_deinit(struct optrace_options *options);

#endif
