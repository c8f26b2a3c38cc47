/* The account of one run, for its closing words and for samples/operf.log. */
#ifndef OPERF_SUMMARY_H
#define OPERF_SUMMARY_H

#include <time.h>

#include "libop/base/error.h"
#include "libop/store/pack.h"

struct operf_summary {
	time_t start_time;
	uint64_t totals[OP_COUNTER_LIMIT];
};

/* It is shared with forks, so a worker goes on where the last one ended. */
struct operf_summary *operf_summary_create(void);
void operf_summary_destroy(struct operf_summary *summary);

/* A recorder's `show_pack`, whose context is the summary. */
void operf_summary_add(void *context, const struct op_pack *pack);

/* Appends to the log in the session folder, and warns on standard error of what went amiss. */
void operf_summary_report(const struct operf_summary *summary, const char *session_dir,
			  int session_fd);

#endif
