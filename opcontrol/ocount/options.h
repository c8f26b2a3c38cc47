/* ocount's command line. */
#ifndef OCOUNT_OPTIONS_H
#define OCOUNT_OPTIONS_H

#include "opcontrol/ocount/counters.h"

struct ocount_options {
	struct ocount_plan plan;
	struct op_string_vec events;
	struct op_string_vec command; /* ends in NULL, if there is one */
	char *output_path;
	uint64_t interval_ns; /* 0 for one reading at the end */
	uint64_t interval_limit; /* 0 for none */
	bool brief, verbose;
	bool answered; /* help or the version was printed, and there is no more to do */
};

/* Fills in zeroed options; release them even on failure. */
OP_MUST_CHECK struct op_error *ocount_options_init(int argc, char **argv,
						   struct ocount_options *options);
void ocount_options_deinit(struct ocount_options *options);

#endif
