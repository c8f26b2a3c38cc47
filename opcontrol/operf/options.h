/* operf's command line. */
#ifndef OPERF_OPTIONS_H
#define OPERF_OPTIONS_H

#include "libop/store/writer.h"
#include "opcontrol/common/request.h"

struct operf_options {
	struct op_request request;
	struct op_run_options storing;
	bool lazy;
	bool verbose;
};

/* `options` starts zeroed, and its settings are the caller's to release, even after an error. */
OP_MUST_CHECK struct op_error *operf_options_parse(int argc, char **argv,
						   struct operf_options *options);

#endif
