/* opexport's other job: sending sessions to a server. */
#ifndef OPEXPORT_SEND_H
#define OPEXPORT_SEND_H

#include "opreport/common/reading.h"

#define OPEXPORT_FIRST_SEND_OPTION 100

extern const struct poptOption opexport_send_options[];

/* Starts zeroed, and borrows from the reading. */
struct opexport_send {
	const char *pyroscope_url, *cluster, *tenant, *state_dir;
	struct op_string_vec labels;
	uint64_t interval_ns, max_age_ns;
	unsigned given; /* a bit for each option */
};

void opexport_send_deinit(struct opexport_send *send);

OP_MUST_CHECK struct op_error *opexport_send_take(struct opexport_send *send, int option,
						  const char *value);
/* Whether a URL, or an option that needs one, was given. */
bool opexport_send_is_asked(const struct opexport_send *send, const struct op_reading *reading);
OP_MUST_CHECK struct op_error *opexport_send_run(struct opexport_send *send,
						 struct op_reading *reading);

#endif
