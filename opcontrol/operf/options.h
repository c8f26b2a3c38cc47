/* operf's command line. */
#ifndef OPERF_OPTIONS_H
#define OPERF_OPTIONS_H

#include "libop/base/user.h"
#include "libop/store/writer.h"
#include "opcontrol/common/request.h"

struct operf_options {
	struct op_request request;
	struct op_run_options storing;
	struct op_user *user; /* for whom root records; or NULL */
	bool lazy;
	bool verbose;
};

/* `options` starts zeroed, and needs deinit even after an error. */
OP_MUST_CHECK struct op_error *operf_options_parse(int argc, char **argv,
						   struct operf_options *options);
void operf_options_deinit(struct operf_options *options);

#endif
