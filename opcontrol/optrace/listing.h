/* What can be probed: --list, --lines and --vars. */
#ifndef OPTRACE_LISTING_H
#define OPTRACE_LISTING_H

#include "opcontrol/optrace/options.h"

OP_MUST_CHECK struct op_error *optrace_list(const struct optrace_options *options,
					    struct pr_catalog *catalog,
					    struct pr_resolver *resolver, FILE *out);

#endif
