/* opreport's own options, and what they ask of the view and of the load. */
#ifndef OPREPORT_REQUEST_H
#define OPREPORT_REQUEST_H

#include "libpp/format/report.h"
#include "opreport/common/reading.h"

enum opreport_layout { OPREPORT_AUTO, OPREPORT_CLASSIC, OPREPORT_TABLE };

struct opreport_request {
	struct pp_view view;
	const struct pp_format *format;
	enum opreport_layout layout;
	const char *output_path; /* or NULL */
	uint64_t interval_ns; /* 0 is chosen to suit */
	const char *report_option; /* the one that chose the kind or the shape; or NULL */
	enum pp_per per;
	bool has_gate;
	double fail_above; /* percent */
	bool wants_symbols;
	bool lists_sessions; /* and loads no profile */
};

/* `request` starts zeroed, and borrows from the reading. */
OP_MUST_CHECK struct op_error *opreport_request_parse(int argc, char **argv,
						      struct opreport_request *request,
						      struct op_reading **ret);

#endif
